# Targets: serving (the default), serving-gpu, training and ray. See docs/deploying.md.
# The base is any Debian or Ubuntu image with Python 3.11 or later and its venv module.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS base
ENV PATH=/opt/aha/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/var/cache/aha \
    AHA_MODELS=/models \
    AHA_DATA_DIR=/data \
    AHA_HOST=0.0.0.0
RUN python3 -m venv /opt/aha \
    && groupadd --gid 10001 aha \
    && useradd --uid 10001 --gid aha --create-home aha \
    && install --directory --owner aha --group aha /models /data /demo /var/cache/aha
WORKDIR /data
ENTRYPOINT ["aha"]

# The package without its code, so that a change to the code leaves the dependencies' layers cached.
FROM base AS outline
COPY pyproject.toml constraints.txt LICENSE /src/
RUN touch /src/README.md

FROM outline AS wheel
COPY . /src
RUN pip wheel --no-deps --wheel-dir /wheel /src

FROM outline AS dependencies
RUN pip install --constraint /src/constraints.txt /src

FROM dependencies AS training
# LightGBM needs OpenMP, at whichever version the base has. For serving, Treelite brings its own.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
RUN pip install --constraint /src/constraints.txt "/src[train]"
COPY --from=wheel /wheel /wheel
RUN pip install --no-deps --force-reinstall /wheel/*.whl
USER 10001:10001

# KubeRay submits jobs through Ray's `default` extra, probes with wget, and may start a login shell.
FROM training AS ray
USER 0
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*
# Without the file in the home folder, Ray asks the clouds' metadata addresses even with reporting off.
# hadolint ignore=DL3013
RUN pip install --constraint /src/constraints.txt "$(echo /wheel/*.whl)[ray]" "ray[default]" \
    && ln -s /opt/aha/bin/aha /opt/aha/bin/ray /usr/local/bin \
    && echo '{}' > /home/aha/ray_bootstrap_config.yaml
USER 10001:10001
# With a URL, Ray would still report that reporting is off.
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=nowhere

# What docker-compose.yml builds in place of training when it is given real bundles.
FROM base AS no-training
USER 10001:10001

FROM dependencies AS warmed
RUN pip install --constraint /src/constraints.txt "/src[kafka]"
COPY --from=wheel /wheel /wheel
RUN pip install --no-deps --force-reinstall /wheel/*.whl
USER 10001:10001
# Compiled code is cached for one CPU model: the builder's, and then any x86 with AVX2.
RUN python -m ranker.warm \
    && if grep -qw avx2 /proc/cpuinfo; then \
        NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES='' python -m ranker.warm; \
    fi
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=3m \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.getenv('AHA_PORT') or 8000)); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["serve"]

# CUDA's libraries come from the gpu extra, and the driver from the NVIDIA container runtime.
FROM warmed AS serving-gpu
USER 0
RUN pip install --constraint /src/constraints.txt "$(echo /wheel/*.whl)[gpu]"
USER 10001:10001
ENV AHA_DEVICE=cuda \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM warmed AS serving
