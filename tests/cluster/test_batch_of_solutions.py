"""One batch of solutions to problems, judged in each of the four ways. `make soak` runs 200."""

import json
import shutil
import signal

from grading import PROBLEMS, bystanders, served, write_batch
from support import ROOT, SOAKING, tool
from validate_support import journal, start, validate, verdicts, wait_until

# More jobs than cores, so that several solutions of a problem ask its reference the same at once.
FLAGS = ("--sandbox", "--no-bench", "--jobs", "4")
PATIENCE_S = 3600


def test_a_batch_gets_the_same_verdicts_locally_resumed_served_and_on_ray(cluster, tmp_path):
    python = tool(ROOT / "scripts/environment.sh", "frameworks").strip() + "/bin/python"
    problems = len(PROBLEMS) if SOAKING else 1
    with bystanders(tmp_path) as targets:
        batch = write_batch(tmp_path, problems, targets=targets, python=python)

        def judge(*flags, **options):
            return validate(tmp_path, *FLAGS, *flags, timeout=PATIENCE_S, **options)

        assert verdicts(judge()) == batch.expected

        shutil.rmtree(tmp_path / "kassay-report")
        with start(tmp_path, *FLAGS) as process:
            wait_until(lambda: len(journal(tmp_path)) >= len(batch.expected) // 3, process)
            process.kill()
        assert process.returncode == -signal.SIGKILL
        kept = [json.loads(line)["name"] for line in journal(tmp_path)]
        resumed = judge()
        assert verdicts(resumed) == batch.expected
        assert {kernel["name"] for kernel in resumed["kernels"] if kernel["reused"]} == set(kept)

        answers = served(batch.requests, *FLAGS, cwd=tmp_path, timeout=PATIENCE_S)
        assert verdicts({"kernels": answers}) == batch.expected

        assert verdicts(judge("--fresh", *cluster.flags, env=cluster.env)) == batch.expected
