from support import run, run_json


def test_version():
    assert run("--version").stdout.startswith("kassay 0.")


def test_no_arguments_is_a_usage_error():
    done = run()
    assert done.returncode == 2
    assert "usage: kassay" in done.stderr


def test_an_unknown_command_is_named():
    assert "unknown command 'zebra'" in run_json("zebra")["error"]


def test_an_unknown_instruction_set_is_refused():
    error = run_json("ops", env={"KASSAY_SIMD": "sse9"})["error"]
    assert error == "KASSAY_SIMD is 'sse9', but must be scalar, portable, neon, avx2 or avx512"
