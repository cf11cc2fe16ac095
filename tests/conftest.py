import os

from support import BUILD

os.environ["KASSAY_BUILD"] = str(BUILD)
os.environ["KASSAY_CACHE"] = str(BUILD / "test-cache")
