"""A dry run leaves the user's files as they were. The oracle is the same job in a real run."""

import contextlib
import ctypes
import hashlib
import http.server
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import limits
import pytest
from bench import JOBS, PINSCOPE, execute, report_of
from schemas import validate


def fingerprint(folder):
    """Of names, contents, modes and times."""
    facts = {}
    for path in [folder, *sorted(folder.rglob("*"))]:
        status = path.lstat()
        content = hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
        facts[str(path)] = (status.st_mode, status.st_mtime_ns, status.st_ctime_ns, content)
    return facts


def fill(folder):
    names = ["last.pt", "model.safetensors", "log.txt", "mapped.bin", "array.bin", "long.txt"]
    names += ["config.yaml", "notes.txt", "raw", "bare", "target", "data/a", "data/deep/b"]
    for name in [*names, "checkpoint-1/weights", *(f"many/{n}" for n in range(2000))]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(Path(name).name)
    (folder / "large.bin").write_bytes(b"x" * 300_000)
    (folder / "link").symlink_to("target")
    with contextlib.closing(sqlite3.connect(folder / "runs.db")) as database:
        database.executescript("create table runs (id); insert into runs values (1)")
    return folder


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def dry(tmp_path, work):
    """Runs a command in `work`, and checks that its scratch folder is gone afterwards."""
    # Short, as DataLoader's workers make a socket in it.
    scratch, trace = Path(tempfile.mkdtemp()), tmp_path / "trace"

    def run(*command, options=(), env=None, status=0, before=()):
        env = {"TMPDIR": str(scratch), **(env or {})}
        words = [PINSCOPE, "run", "--dry-run", "-fo", trace, *options, "--", *command]
        done = execute(*before, *words, cwd=work, env=env)
        assert done.returncode == status, done.stderr
        assert list(scratch.iterdir()) == []
        done.report = report_of(trace)
        done.changes = {
            os.path.relpath(each["path"], work): each["action"]
            for each in done.report["diverted_files"]
        }
        return done

    yield run
    shutil.rmtree(scratch)


def test_the_job_sees_its_changes_and_the_files_stay(dry, work, tmp_path):
    real = execute(sys.executable, JOBS / "changes_files.py", cwd=fill(tmp_path / "real"))
    assert real.returncode == 0, real.stderr
    before = fingerprint(fill(work))
    done = dry(sys.executable, JOBS / "changes_files.py")
    assert fingerprint(work) == before
    assert json.loads(done.stdout) == json.loads(real.stdout)

    validate(done.report)
    expected = {"model.safetensors": "changed", "checkpoint-1": "deleted", "cache": "created"}
    assert expected.items() <= done.changes.items() and "link" not in done.changes
    assert "did not reach your files" in done.stderr


SHELL_JOBS = {
    "a script that was changed": "chmod +x src/run.sh; src/run.sh one 'two three'",
    "a snapshot of the code": "cp -a src snapshot; snapshot/run.sh; ./snapshot/run.sh one",
    "an interpreter that the job made": "ln -s /bin/sh shell; src/own.sh one",
    "the newest folder": "echo new > saved/a/model.pt; ls -t saved",
    "an allowed folder is renamed": "mv runs/logs runs/old; mkdir runs/logs; ls -R runs",
    "its parent is renamed": "mv runs old; mkdir -p runs/logs; touch runs/logs/new; ls -R runs old",
}


@pytest.mark.parametrize("name", SHELL_JOBS)
def test_a_shell_prints_what_it_would_without_pinscope(dry, work, tmp_path, name):
    prepare = """
mkdir -p src runs/logs saved/a saved/b; touch runs/logs/first
touch -d 2020-01-01 saved/a; touch -d 2020-01-02 saved/b
printf '#!/bin/sh -e\\necho "$0" $# "$@"; cd "$(dirname "$0")"; ls\\n' > src/run.sh
printf '#!./shell\\necho "$0" "$@"\\n' > src/own.sh; chmod +x src/*
"""
    (tmp_path / "real").mkdir()
    real = execute("sh", "-ec", prepare + SHELL_JOBS[name], cwd=tmp_path / "real")
    assert real.returncode == 0 and real.stdout, real.stderr
    execute("sh", "-ec", prepare, cwd=work)
    before = fingerprint(work)
    done = dry("sh", "-ec", SHELL_JOBS[name], options=["--allow-write", "runs/logs"])
    assert (done.stdout, fingerprint(work)) == (real.stdout, before)


def test_ranks_see_each_others_files(dry, work):
    job = """
import os, pathlib, torch.distributed as dist
rank = int(os.environ["RANK"])
dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
pathlib.Path(f"rank-{rank}").write_text("new")
dist.barrier()
assert pathlib.Path(f"rank-{1 - rank}").read_text() == "new"
"""
    (work / "job.py").write_text(job)
    (work / "rank-0").write_text("old")
    before = fingerprint(work)
    dry(
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--nproc-per-node=2",
        "job.py",
    )
    assert fingerprint(work) == before


def test_files_in_tmp_and_shm_stay_too(dry):
    with (
        tempfile.NamedTemporaryFile("w+", dir="/tmp") as on_disk,
        tempfile.NamedTemporaryFile("w+", dir="/dev/shm") as in_memory,
    ):
        script = "for f; do echo new > $f; cat $f; rm $f; done"
        assert dry("sh", "-ec", script, "sh", on_disk.name, in_memory.name).stdout == "new\nnew\n"
        assert [Path(file.name).read_text() for file in (on_disk, in_memory)] == ["", ""]


def test_a_descriptor_is_no_way_to_a_real_file(dry, work):
    (work / "real").write_text("old")
    before = fingerprint(work)
    job = """
import os
file, folder = os.open("real", os.O_RDONLY), os.open(".", os.O_RDONLY)
os.fchmod(file, 0o600), os.utime(file, (1, 1)), os.fchmod(folder, 0o700)
for path in (f"/proc/self/fd/{file}", f"/dev/fd/{folder}/real", "/proc/self/cwd/real"):
    open(path, "w").write("new")
os.unlink("real", dir_fd=folder)
"""
    assert dry(sys.executable, "-c", job).changes == {"real": "deleted"}
    assert fingerprint(work) == before


def test_the_log_that_output_is_sent_to_is_written(tmp_path):
    script = '"$0" run -q --dry-run -o trace -- sh -c "echo one; echo two >> /dev/stdout" >> log'
    assert execute("sh", "-ec", script, PINSCOPE, cwd=tmp_path).returncode == 0
    assert (tmp_path / "log").read_text() == "one\ntwo\n"


def test_allow_write_lets_only_its_folders_through(dry, work):
    (work / "real").write_text("old")
    script = """
rm -r logs; mkdir logs; echo a > logs/a; echo b > b; mv b logs; echo c > logs/c; mv logs/c c
! ln real logs/hard; ln -s ../real logs/link; echo new > logs/link; echo d > more/d; cat c real
"""
    done = dry("sh", "-ec", script, options=["--allow-write", "logs", "--allow-write=more"])
    files = {str(p.relative_to(work)): p.read_text() for p in work.rglob("*") if p.is_file()}
    written = {"logs/a": "a\n", "logs/b": "b\n", "more/d": "d\n"}
    assert files == {"real": "old", "logs/link": "old", **written}
    assert done.stdout == "c\nnew\n" and done.changes == {"real": "changed", "c": "created"}


def test_what_the_user_may_not_write_is_refused_as_ever(dry, work):
    (work / "locked").mkdir(0o555)
    (work / "fixed").touch(0o444)
    script = "! touch locked/a && ! sh -c 'echo a > fixed' && echo a > free"
    # In a namespace of its own, root is held to a file's mode too.
    unprivileged = ["unshare", "--user"] if os.getuid() == 0 else []
    assert dry("sh", "-c", script, before=unprivileged).changes == {"free": "created"}


def test_a_checkpoint_of_zeros_takes_no_disk(tmp_path, work):
    job = """
import os, shutil, safetensors.torch, torch
state = {"weight": torch.empty(64 << 20, device="cuda")}
torch.save(state, "last.pt")
shutil.copyfile("last.pt", "best.pt")
safetensors.torch.save_file(state, "model.safetensors")
assert torch.load("best.pt", "cpu")["weight"].shape == (64 << 20,)
assert os.path.getsize("model.safetensors") > 256 << 20
"""
    (tmp_path / "small").mkdir()
    small = limits.with_mount("-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path / "small")
    words = [PINSCOPE, "run", "--dry-run", "-o", tmp_path / "trace", "--", sys.executable]
    done = execute(*small, *words, "-c", job, cwd=work, env={"TMPDIR": str(tmp_path / "small")})
    assert done.returncode == 0, done.stderr


def test_a_file_too_large_to_copy_can_be_mapped_and_stays(dry, work):
    with open(work / "data", "wb") as file:
        file.truncate(9 << 30)
    job = "import numpy; data = numpy.memmap('data'); data[5] = 7; data.flush(); print(data[4:6])"
    done = dry(sys.executable, "-c", job)
    assert (done.stdout, done.changes) == ("[0 7]\n", {"data": "refused"})
    assert (work / "data").stat().st_blocks == 0


def test_landlock_stops_what_gets_past_the_supervisor(dry, work):
    """The supervisor lets a job open a device or a pipe for writing, wherever it is."""
    if ctypes.CDLL(None).syscall(444, 0, 0, 1) < 1:
        pytest.skip("this kernel has no Landlock")
    os.mkfifo(work / "pipe")
    done = dry(sys.executable, "-c", "import os; os.open('pipe', os.O_RDWR)", status=1)
    assert "PermissionError" in done.stderr


def test_a_process_outside_the_sandbox_refuses_to_run(dry, work):
    """As one that srun or ssh starts with the job's environment."""
    printed = dry(sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))")
    done = execute("touch", work / "new", env=json.loads(printed.stdout))
    assert done.returncode == 126 and "srun pinscope run" in done.stderr
    assert not (work / "new").exists()


def test_where_ptrace_is_refused_the_job_is_not_started(dry, work):
    """A process can have only one tracer, so a dry run inside another cannot attach."""
    inner = [PINSCOPE, "run", "-q", "--dry-run", "-o", "inner"]
    refused = dry(*inner, "--", "echo", "ran", status=2)
    assert refused.stdout == "" and "--allow-write /" in refused.stderr
    assert dry(*inner, "--allow-write", "/", "--", "echo", "ran").stdout == "ran\n"


def test_a_job_can_be_stopped_and_outlives_pinscope(tmp_path, work):
    (tmp_path / "scratch").mkdir()
    script = "echo $$; read line; echo new > file; cat file"
    words = [PINSCOPE, "run", "-q", "--dry-run", "-o", tmp_path / "trace", "--", "sh", "-c", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    with subprocess.Popen(words, cwd=work, env=env, **pipes) as run:
        job = int(run.stdout.readline())
        os.kill(job, signal.SIGSTOP)
        run.kill()
        print(file=run.stdin, flush=True)
        time.sleep(0.3)
        assert Path(f"/proc/{job}/stat").read_text().split()[2] in "tT"
        os.kill(job, signal.SIGCONT)
        assert run.stdout.read() == "new\n"
    deadline = time.monotonic() + 30
    while list((tmp_path / "scratch").iterdir()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert list((tmp_path / "scratch").iterdir()) == list(work.iterdir()) == []


@pytest.fixture
def server():
    """Answers every request with a small file, and keeps each one's method."""
    methods = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            methods.append(self.command)
            self.send_response(200)
            for header in ("Content-Length: 7", 'ETag: "abc"', f"X-Repo-Commit: {'a' * 40}"):
                self.send_header(*header.split(": "))
            self.end_headers()
            self.wfile.write(b"weights" if self.command != "HEAD" else b"")

        do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", methods
        running.shutdown()


def at_home(folder, url):
    (folder / "home" / ".cache").mkdir(parents=True)
    names = {"HOME": "", "XDG_CACHE_HOME": ".cache", "HF_HOME": ".cache/huggingface"}
    names |= {"HF_HUB_CACHE": ".cache/huggingface/hub"}
    env = {name: str(folder / "home" / below) for name, below in names.items()}
    return env | {"HF_ENDPOINT": url, "HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"}


def test_a_download_is_kept_for_the_next_dry_run_and_for_no_real_one(dry, tmp_path, server):
    url, methods = server
    env = at_home(tmp_path, url)
    job = """
import huggingface_hub
print(open(huggingface_hub.hf_hub_download("some/model", "weights.bin", revision="a" * 40)).read())
"""
    for _ in range(2):
        assert dry(sys.executable, "-c", job, env=env).stdout == "weights\n"
        assert methods.count("GET") == 1
    assert os.listdir(tmp_path / "home" / ".cache") == ["pinscope"]
    shutil.rmtree(tmp_path / "home" / ".cache" / "pinscope")
    dry(sys.executable, "-c", job, env=env)
    assert methods.count("GET") == 2


def test_what_a_job_computes_into_a_cache_is_not_kept(dry, tmp_path):
    env = at_home(tmp_path, "")
    for _ in range(2):
        dry("sh", "-ec", "mkdir ~/.cache/features; echo 0 > ~/.cache/features/zeros", env=env)


PUBLISHERS = {
    "Hugging Face Hub": """
import huggingface_hub as hub
name = hub.create_repo("some/model", exist_ok=True, token="a").repo_id
hub.upload_file(path_or_fileobj=b"zeros", path_in_repo="weights.bin", repo_id=name)
hub.HfApi().upload_folder(repo_id=name, folder_path=".", run_as_future=True).result().commit_url
hub.delete_repo(name)
""",
    "Weights & Biases": """
import wandb
wandb.init(project="some", mode="online").log({"loss": 0})
wandb.finish()
""",
    "MLflow": """
import mlflow, os
mlflow.set_tracking_uri(os.environ["HF_ENDPOINT"])
mlflow.set_experiment("some")
with mlflow.start_run():
    mlflow.log_metric("loss", 0)
""",
    "PUT request": """
import contextlib, os, urllib.request
with contextlib.suppress(OSError):
    urllib.request.urlopen(urllib.request.Request(os.environ["HF_ENDPOINT"], b"0", method="PUT"))
""",
}


@pytest.mark.parametrize("name", PUBLISHERS)
def test_nothing_is_published(dry, tmp_path, server, name):
    url, methods = server
    env = at_home(tmp_path, url) | {"WANDB_BASE_URL": url, "WANDB_API_KEY": "0" * 40}
    env |= {"WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    done = dry(sys.executable, "-c", PUBLISHERS[name], env=env)
    assert set(methods) <= {"GET", "HEAD"}
    assert any(name in note for note in done.report["run"]["caveats"])
