"""The runs that the tests look at. This is a program of its own, for the isolated network."""

import json
import socket
import sys
import threading
from pathlib import Path

from benchmarks.launch.cluster import Watch, processes, train
from training.cluster.local import local_ray


def attempts_to_leave():
    """With loopback alone, each connection or packet to anywhere else counts as one without a route."""
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    return int(values[names.index("OutNoRoutes")])


def names_asked():
    """Be this network's name server, which knows no name. The set fills with those that it is asked for."""
    server, names = socket.socket(type=socket.SOCK_DGRAM), set()
    server.bind(("127.0.0.1", 53))

    def refuse():
        while True:
            query, asker = server.recvfrom(512)
            labels, at = [], 12
            while query[at]:
                labels.append(query[at + 1 : at + 1 + query[at]].decode())
                at += 1 + query[at]
            names.add(".".join(labels))
            server.sendto(query[:2] + b"\x81\x83" + query[4:], asker)

    threading.Thread(target=refuse, daemon=True).start()
    return names


def story(folder, *arguments):
    runs, names = {}, names_asked()
    with Watch(folder) as watch:
        runs["local"] = train(folder / "local", folder / "few.csv", "--ray", "local")
        with local_ray([0, 1, 1]) as address:
            on_ray = *arguments, "--ray", address
            runs["unbroken"] = train(folder / "unbroken", *on_ray)
            runs["crashed"] = train(folder / "broken", *on_ray, crashes="worker driver")
            runs["resumed"] = train(folder / "broken", *on_ray)
    return {
        "runs": runs,
        "addresses": {when: sorted(seen) for when, seen in watch.addresses.items()},
        "attempts_to_leave": attempts_to_leave(),
        "names": sorted(names),
        "started": len(watch.started),
        "left": [name for pid, (_, name, _) in processes().items() if pid in watch.started],
    }


if __name__ == "__main__":
    print(json.dumps(story(Path(sys.argv[1]), *sys.argv[2:])))
