"""A script to profile. Its imports load libraries, and it always allocates the same."""

import decimal
import json
import re
import sys
import threading


def work() -> None:
    for _ in range(150):
        data = {str(key): [key, "x" * 600, {"nested": [key] * 80}] for key in range(100)}
        text = json.dumps(json.loads(json.dumps(data)))
        assert len(re.findall(r"nested", text)) == 100
        sorted(range(300), key=lambda number: decimal.Decimal(number).sqrt())


# Whether `start` has to wait, and allocates a lock for that, must not depend on the scheduler.
sys.setswitchinterval(1000)
thread = threading.Thread(target=work)
thread.start()
thread.join()
print("passed")
