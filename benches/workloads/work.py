"""Keeps many parts of CPython busy for three seconds."""

import argparse
import ast
import difflib
import inspect
import json
import pickle
import re
import sqlite3
import time
import zlib

SOURCE: str = inspect.getsource(argparse)


def handle_text() -> None:
    compile(ast.parse(SOURCE), "argparse", "exec")
    sorted(re.findall(r"\b[a-z_]+\b", SOURCE * 4), key=str.upper)
    lines = SOURCE.splitlines()[:500]
    list(difflib.ndiff(lines, [line.replace("self", "this") for line in lines]))
    zlib.decompress(zlib.compress(SOURCE.encode() * 6))


def handle_data() -> None:
    records = [{"key": i, "values": [str(j) for j in range(20)]} for i in range(3000)]
    pickle.loads(pickle.dumps(json.loads(json.dumps(records))))
    database = sqlite3.connect(":memory:")
    database.execute("create table t(a, b)")
    database.executemany("insert into t values(?, ?)", ((i, str(i * 7919 % 1000)) for i in range(15000)))
    database.execute("select b, count(*) from t group by b").fetchall()
    database.close()


while time.process_time() < 3.3:
    handle_text()
    handle_data()
