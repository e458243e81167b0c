"""Programs without Python, and native stacks."""

import re

import pytest
from bench import BUILD, MIB, ROOT, execute, line_with, pinscope, report_of

PROGRAMS = BUILD / "tests" / "bin"
TRACER = BUILD / "lib" / "pinscope" / "libpinscope-tracer.so"


def test_cuda_calls_from_c(dry_run):
    traced = dry_run.run(PROGRAMS / "cuda_calls")
    assert traced.done.stdout == "traced\n"
    device, pinned = traced.memory("device"), traced.memory("pinned")
    assert device["peak_allocated_bytes"] == device["peak_reserved_bytes"] == (16 + 2 + 4) * MIB
    assert pinned["peak_allocated_bytes"] == pinned["peak_reserved_bytes"] == (3 + 5 + 7) * MIB
    assert (device["at_peak"]["parameters"], device["at_peak"]["other"]) == (16 * MIB, 6 * MIB)
    assert device["by_module"] == [{"name": "encoder.attention", "bytes": 16 * MIB}]
    source = ROOT / "tests" / "native" / "cuda_calls.c"
    site = device["top_sites"][0]
    assert (site["file"], site["line"]) == (str(source), line_with(source, "the weights"))

    assert traced.report["run"]["steps"] == 3
    assert traced.report["failed_calls"] == [
        {"call": "cudaMalloc", "error": 2, "count": 1, "largest_bytes": 1 << 50}
    ]
    copies = traced.report["processes"][0]["copies"]
    assert copies["to_device"] == {"count": 3, "bytes": 9 * MIB}
    assert copies["to_host"] == {"count": 3, "bytes": 3 * MIB}


def test_the_header_does_nothing_without_the_tracer():
    stand_in = BUILD / "lib" / "pinscope" / "dryrun" / "libpinscope-dryrun.so"
    done = execute(PROGRAMS / "cuda_calls", env={"LD_PRELOAD": str(stand_in)})
    assert (done.returncode, done.stdout) == (0, "not traced\n")


def test_an_unmodified_libtorch_program(cpu):
    program = PROGRAMS / "libtorch_training"
    traced = cpu.run(program)
    assert traced.done.stdout == execute(program).stdout and "refused" in traced.done.stdout
    assert (traced.report["run"]["steps"], traced.report["run"]["steps_from"]) == (3, "optimizer")
    memory, size = traced.memory("cpu"), 2 * (256 * 256 + 256) * 4
    assert memory["at_peak"]["parameters"] == memory["at_peak"]["gradients"] == size
    assert memory["at_peak"]["optimizer_state"] == 2 * size
    assert traced.report["autograd"]["peak_saved_bytes"] == 2 * MIB

    source = ROOT / "tests" / "native" / "libtorch_training.cpp"
    site = memory["top_sites"][0]
    assert (site["file"], site["line"]) == (str(source), line_with(source, "sets the peak"))
    assert any("at::_ops::empty" in frame["function"] for frame in site["stack"])


def test_symbols_are_in_the_trace_once_the_program_is_gone(tmp_path):
    program, trace = tmp_path / "program", tmp_path / "trace"
    program.write_bytes((PROGRAMS / "cuda_calls").read_bytes())
    program.chmod(0o755)
    assert pinscope("run", "-o", trace, "--dry-run", "--", program).returncode == 0
    program.unlink()
    assert "cudaMalloc(&weights" in report_of(trace)["memory"][0]["top_sites"][0]["source"]


def test_native_frames_on_request_sit_on_the_python_ones(cpu):
    (site,) = cpu.job("allocate.py", "three_blocks", options=["--native"]).memory("cpu")[
        "top_sites"
    ]
    functions = [frame["function"] for frame in site["stack"]]
    assert functions[-3:] == ["block", "three_blocks", "<module>"]
    assert any(function.startswith("at::detail::empty_cpu") for function in functions)


def test_the_tracer_loads_nothing_but_libc_and_runs_on_old_systems():
    headers = execute("x86_64-conda-linux-gnu-objdump", "-p", TRACER).stdout
    assert set(re.findall(r"NEEDED +(\S+)", headers)) <= {"libc.so.6", "libpthread.so.0"}
    assert "RPATH" not in headers and "RUNPATH" not in headers
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", headers)) <= 28


@pytest.mark.parametrize("traced", [True, False])
def test_the_tracer_is_harmless_in_a_shell(tmp_path, traced):
    script = "ls /proc/self/fd | sort; (echo $((6 * 7))) | cat; exit 7"
    env = {"LD_PRELOAD": str(TRACER), **({"PINSCOPE_TRACE": str(tmp_path)} if traced else {})}
    done, plain = execute("bash", "-c", script, env=env), execute("bash", "-c", script)
    assert (done.returncode, done.stdout, done.stderr) == (7, plain.stdout, "")
    assert list(tmp_path.iterdir()) == []
