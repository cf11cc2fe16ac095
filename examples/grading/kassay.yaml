kernels:
  - {problem: problem.py, source: "samples/*.py", max-time: 2}
