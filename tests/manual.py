"""The docs' examples, as scripts."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
README = ROOT / "README.md"
# Their Python is whole programs, and tests/frameworks runs them.
NEED_PYTORCH = [ROOT / "docs/start-triton.md", ROOT / "docs/start-grader.md"]


def fenced(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))


def script_of(page):
    """The targets of make are left to .ci/run, which is how a test came to run."""
    script = re.sub(r"^make .*\n", "", fenced(page, "sh"), flags=re.M)
    return re.sub(r"# exits (\d)$", r"&& exit 9 || test $? = \1", script, flags=re.M)
