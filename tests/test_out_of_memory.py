"""A job that runs out of memory gets its cause, and a first fix that makes it fit."""

import shutil
from dataclasses import dataclass

import pytest
from bench import JOBS, MIB, Bench, line_with, pinscope, report_of
from predictions import fullest, whatif
from schemas import validate

pytestmark = pytest.mark.analysis

JOB = "out_of_memory.py"


@dataclass(frozen=True)
class Case:
    name: str
    fix: str  # in the first one
    says: str = ""  # in the finding
    line: str = ""  # the text of the line that it has to name
    kept_by: str | None = None
    is_projected: bool = False  # a whole step comes before the one that fails
    error: float = 0.1


CASES = [
    Case("large_batch", "gradients accumulated"),
    Case("convolutions", "gradients accumulated"),
    Case("transformer_under_autocast", "gradients accumulated"),
    Case("recurrent", "gradients accumulated"),
    Case("classes_of_a_square_image", "gradients accumulated", "float32[16, 96, 256, 256]"),
    Case("vocabulary", "loss in chunks", "4,096 tokens x 32,000 classes", "# the logits"),
    Case("vocabulary_in_bfloat16", "loss in chunks", "6,144 tokens x 32,000", "# the logits"),
    Case("attention_by_hand", "fused kernel", "square of the length", "# the scores"),
    # The prediction keeps the scaled copy of the query, which the fused kernel does not make.
    Case("attention_weights_that_nobody_reads", "fused kernel", "[4, 4096, 4096]", error=0.11),
    Case("optimizer_temporaries", "fused=True", "in optimizer of step 1", is_projected=True),
    Case("optimizer_state", "8-bit optimizer", is_projected=True),
    Case("weights_and_gradients", "bfloat16"),
    Case("state_arrives_after_a_step", "gradients accumulated", "Step 1 ran", is_projected=True),
    Case("state_and_activations", ", and make the optimizer with fused=True"),
    Case("one_long_sequence", "checkpoint"),
    Case("forces", "offload"),
    Case("wide_outer_product", "in place of 96", "equals channels of Pairs", "# the pairs"),
    Case("all_pairs", "matrix product", "each pair of rows", "# all"),
    Case("dense_adjacency", "list of the pairs", "square of their number", "# dense"),
    # The prediction keeps the gradient of each copy.
    Case("autocast_without_its_cache", "cache_enabled=True", "in forward of step 1", error=0.14),
    Case("replay_buffer", "keep them on the CPU", "", "# the buffer", "frames"),
    Case("hook_in_each_step", "handle.remove()", kept_by="_forward_hooks"),
    Case("evaluation_that_joins_at_the_end", "running sum", kept_by="outputs[*]"),
    Case("long_sample", "1600 is at most 250", "6.7 times", "# the batch", is_projected=True),
    Case("retry_inside_except", "after the except", "", "# the retry", "exception being handled"),
    Case("metric_that_is_never_reset", "reset it", kept_by="metric.targets[*]"),
    Case("evaluation_that_collects", "running sum", "It is evaluation that", kept_by="outputs"),
    Case("evaluation_with_gradients", "no_grad"),
    Case("summed_loss", "no_grad", kept_by="total"),
    Case("output_of_the_step_before", "delete similarities", kept_by="similarities"),
    Case("backbone_that_is_not_frozen", "requires_grad_(False)"),
    Case("slices_that_are_kept", "clone()", kept_by="firsts[*]"),
    Case("converted_on_the_gpu", "convert them first", "only then converted", "# converted"),
    Case("long_recurrence", "backward() every", "same weights", "# each turn"),
    Case("in_float64", "float32", "NumPy's default"),
    Case("outputs_of_all_layers", "only the outputs", "states[*]", "# each layer"),
    Case("whole_test_set_at_once", "evaluate in batches", "It is evaluation that"),
    Case("nearest_neighbours", "1,024 rows at a time", "each pair of rows", "# the table"),
    Case("repeated_mask", "let it broadcast", "copies of a smaller", "# the copies"),
    Case("losses_of_many_batches", "loss of each batch", "is for 8 batches", "# each batch"),
    Case("copy_of_the_best_model", "state_dict() to the CPU", line="# the best"),
    Case("maps_that_each_layer_keeps", "only the outputs", "[*].last_attention", "# the maps"),
    Case("fragments", "expandable_segments"),
]  # fmt: skip


def follow(bench, name, fix):
    settings = (fix["whatif"] or "mended=true").split()
    is_expandable = "expandable_segments=true" in settings
    env = {"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{is_expandable}"}
    return bench.job(JOB, name, *settings, env=env)


def as_from_a_gpu(trace):
    """A real run has no further run that finishes its step."""
    copy = trace.with_name("alone.pinscope")
    return shutil.copytree(trace, copy, ignore=shutil.ignore_patterns("*.rerun"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_first_fix_makes_it_fit(case, tmp_path):
    bench = Bench(tmp_path, "dry-run", gpu="1GiB", protects_files=False)
    traced = bench.job(JOB, case.name, status=1)
    validate(traced.report)
    finding = traced.findings[0]
    assert (finding["id"], finding["severity"]) == ("device-oom", "error")
    assert case.says in " ".join([finding["message"], *finding["evidence"]])
    assert ("larger batch" in " ".join(finding["evidence"])) == (case.name == "long_sample")
    assert not case.line or finding["where"]["line"] == line_with(JOBS / JOB, case.line)
    assert case.kept_by is None or case.kept_by in finding["kept_by"]

    fix = finding["fixes"][0]
    assert case.fix in fix["change"] and fix["is_enough"]
    fixed = follow(bench, case.name, fix)
    effect = fix["effects"][0]
    size = "reserved" if effect["of"] == "device reserved" else "allocated"
    assert effect["after"] == pytest.approx(fixed.facts[size], rel=case.error)

    need = traced.report["verdict"]["full_peak"]["peak_allocated_bytes"]
    alone = as_from_a_gpu(traced.trace)
    projection = whatif(alone, "--set", "expandable_segments=true")
    projected = fullest(projection["before"], "device", "allocated")
    if case.is_projected:
        assert projected == pytest.approx(need, rel=0.03) and not projection["is_lower_bound"]
    else:
        assert projected <= 1.05 * need


def test_a_fix_that_is_not_enough_is_marked_and_does_fail(tmp_path):
    bench = Bench(tmp_path, "dry-run", gpu="1GiB", protects_files=False)
    traced = bench.job(JOB, "convolutions", status=1)
    (fix,) = [each for each in traced.findings[0]["fixes"] if each["whatif"] == "checkpoint=*"]
    assert fix["is_enough"] is False and "not enough: checkpoint" in traced.done.stderr
    bench.job(JOB, "convolutions", "checkpoint=*", options=["--no-rerun"], status=1)

    # The part that ran cannot show what fits, and the layers that it never reached count.
    alone = as_from_a_gpu(traced.trace)
    refusal = pinscope("whatif", alone, "--fit", "device=1GiB")
    assert refusal.returncode == 2 and "before it had finished a step" in refusal.stderr
    first = report_of(alone)["findings"][0]
    assert "at least" in first["message"] and not any(each["is_enough"] for each in first["fixes"])
    assert first["fixes"][0]["effects"][0]["before"] > 17 * 96 * MIB


def test_a_job_that_retries_outside_the_except_block_gets_no_warning(tmp_path):
    traced = Bench(tmp_path, "dry-run", gpu="1GiB", protects_files=False).job(
        JOB, "retry_inside_except", "mended=true"
    )
    assert {finding["severity"] for finding in traced.findings} == {"info"}


def test_each_phase_has_its_peak_and_a_library_has_its_lines(dry_run):
    library = dry_run.folder / "site-packages" / "trainers"
    library.mkdir(parents=True)
    (library / "__init__.py").write_text("""import json, torch
def train(model, rows):
    peaks = {}
    for _ in range(2):
        model(torch.ones(1024, 1024, device="cuda")).sum().backward()
    peaks["training"] = torch.cuda.max_memory_allocated()
    with torch.no_grad():
        model.eval()
        outputs = [model(torch.ones(rows, 1024, device="cuda")) for _ in range(2)]
        doubled = torch.cat(outputs)
    peaks["evaluation"] = torch.cuda.max_memory_allocated()
    print(json.dumps(peaks))
""")
    script = dry_run.folder / "job.py"
    script.write_text(f"""import sys, torch
sys.path.append({str(library.parent)!r})
import trainers
trainers.train(torch.nn.Linear(1024, 1024).cuda(), int(sys.argv[1]))
""")
    small, large = (dry_run.run(dry_run.python, script, rows) for rows in (4096, 8192))
    device = small.memory("device")
    assert device["peak_moment"]["phase"] == "evaluation"
    assert device["peak_allocated_by_phase"]["evaluation"] == small.facts["evaluation"]
    assert device["peak_allocated_by_phase"]["training"] < small.facts["evaluation"]
    lines = {line["source"]: line["bytes"] for line in device["top_sites"][0]["library_lines"]}
    assert lines["doubled = torch.cat(outputs)"] == 32 * MIB
    changes = pinscope("diff", small.trace, large.trace).stdout
    assert "__init__.py:10  doubled = torch.cat(outputs)" in changes
