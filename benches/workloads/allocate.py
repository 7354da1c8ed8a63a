"""A fixed amount of work for CPython, with about 1.7 million allocations."""

import argparse
import ast
import inspect
import json

SOURCE: str = inspect.getsource(argparse)

for _ in range(4):
    compile(ast.parse(SOURCE), "argparse", "exec")
    json.loads(json.dumps([{"key": i, "values": [str(j) for j in range(20)]} for i in range(3000)]))
