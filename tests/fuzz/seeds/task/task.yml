files:
  - {"name": "reference.py", "source": "reference.py"}
tests: &t
  - {"m": [1, 2], "seed": 1}
benchmarks: *t
