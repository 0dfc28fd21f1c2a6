"""A small made-up log, and ways to write and compare logs."""

import csv
import io
from dataclasses import fields

import numpy as np

from training.logs import read_log

HEADER = "user_id,session_id,timestamp,step,action_type,reference,platform,city,device,current_filters,impressions,prices"  # noqa: E501
LOG = f"""{HEADER}
1,s1,1700000000,1,search for destination,"Málaga, Spain",ES,"Málaga, Spain",mobile,,,
1,s1,1700000010,2,interaction item image,102,ES,"Málaga, Spain",mobile,,,
1,s1,1700000010,3,clickout item,102,ES,"Málaga, Spain",mobile,Pool|Free WiFi,101|102|103,80.5|1250|60
2,s2,1700000100,1,clickout item,201,NA,Windhoek,desktop,,201,99
2,s2,1700000130,2,filter selection,4 Star,NA,Windhoek,desktop,4 Star,,
2,s2,1700000160,3,clickout item,202,NA,Windhoek,desktop,4 Star,201|202,|140
,s3,1700000200,1,clickout item,,US,"Austin, USA",tablet,,301|7|007,70|71|72
"""
ROWS = list(csv.DictReader(io.StringIO(LOG)))


def as_csv(rows, **dialect):
    file = io.StringIO()
    writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n", **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def write(folder, text, name="log.csv"):
    path = folder / name
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def read(folder, text, name="log.csv", **options):
    return read_log([write(folder, text, name)], **options)


def contents(log):
    """Everything but what only spells the input, in a form that `==` compares, NaN included."""
    values = {
        field.name: getattr(log, field.name)
        for field in fields(log)
        if field.name not in ("text", "headers", "unknown_actions")
    }
    return {name: v.tobytes() if isinstance(v, np.ndarray) else v for name, v in values.items()}
