import os
import sys
from pathlib import Path

os.environ["TRITON_INTERPRET"] = "1"
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["KASSAY_PYTHON"] = sys.executable
# The tests run side by side, and threads that spin while they wait would starve each other.
os.environ["OMP_WAIT_POLICY"] = "passive"
sys.path.insert(0, str(Path(__file__).parent))

# On some processors oneDNN has yet other code, for AMX and f16, which these tests have not met.
os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX512_CORE_BF16")
