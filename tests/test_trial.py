"""The jobs of docs/trial.md lead with their causes. The grades there are of an earlier try."""

import re

import pytest
from bench import ROOT, Bench, line_with
from predictions import fullest

# The first finding, what its first fix says, and its line, unless that is the marked one.
ANSWERS = {
    "class_token": ("device-oom", "clone()", "return self.head("),
    "deep_prefetch": ("pinned-rounding", "prefetch_factor=1", None),
    "dense_negative_mask": ("setup-peak", "list of the pairs", "mask.nonzero()"),
    "float_replay": ("float-images", "uint8", None),
    "kept_coordinates": ("fd-limit", "clone()", "in DataLoader("),
    "long_utterance": ("device-oom", "5200 is at most 1600", None),
    "private_hooks": ("device-oom", "empty or reset", "x = x + block(x)"),
    "resume_on_gpu": ("device-oom", "map_location", None),
    "stale_attributes": ("device-oom", "delete that attribute", None),
    "cached_method": ("device-oom", "lru_cache", "layers = ["),
    "cam_hooks": ("steady-growth", "handle.remove()", "self.activations.append("),
    "collect_each_step": ("slow-collections", "gc.collect()", None),
    "eval_logits": ("device-oom", "argmax", None),
    "kept_targets": ("fd-limit", "clone()", "loader = "),
    "load_twice": ("setup-peak", "assign=True", "checkpoint = torch.load(path)"),
    "ode_last_state": ("device-oom", "clone()", "torch.stack(states)"),
    "pinned_layers": ("pinned-rounding", "cudaHostRegister", None),
    "sgc_wide_features": ("device-oom", "sparse matrix product", None),
    "sim_step_graph": ("device-oom", "no_grad", None),
    "depth_host_noise": ("made-on-cpu", "device=", None),
    "dqn_stacked_frames": ("device-oom", "keep them on the CPU", None),
    "frozen_denoiser_eval": ("device-oom", "train() on the Denoiser", "return image + self.body"),
    "graph_attention_pairs": ("device-oom", "to each side first", None),
    "quantizer_running_stats": ("device-oom", "detach()", "latent.var("),
    "replay_default_dtype": ("host-growth", "dtype", None),
    "resume_language_model": ("device-oom", "map_location", None),
    "speech_long_clips": ("device-oom", "truncate", None),
    "streamed_layers_pinned": ("pinned-rounding", "one pinned buffer", None),
    "video_frame_views": ("prefetch-memory", "clone()", "return torch.full("),
}

# Their marked line keeps the memory, and another line made it.
NAMED_IN_THE_EVIDENCE = {
    "cached_method",
    "cam_hooks",
    "dense_negative_mask",
    "kept_coordinates",
    "kept_targets",
    "private_hooks",
}

# No size depends on the first one's values, and the second one's queues are full by then.
SHORTCUTS = {"cached_method": ["--compute-time", 0], "deep_prefetch": ["--steps", 25]}


def run(name, folder, *arguments, status=0):
    path = ROOT / "tests" / "trial" / f"{name}.py"
    card = re.search(r"--dry-run=([\w-]+)", path.read_text())
    bench = Bench(folder, "dry-run" if card else "cpu", gpu=card and card[1], protects_files=False)
    # Collections are quick where PyTorch's own objects are kept from the collector.
    env = {"PYTHONPATH": str(folder)} if name == "collect_each_step" else None
    command = [bench.python, path, *arguments]
    return path, bench.run(*command, options=SHORTCUTS.get(name, ()), status=status, env=env).report


@pytest.mark.parametrize("name", ANSWERS)
def test_the_report_has_the_cause_its_line_and_a_fix(name, tmp_path):
    expected, advice, line = ANSWERS[name]
    path, report = run(name, tmp_path, status=int(expected in ("device-oom", "fd-limit")))
    findings = {finding["id"]: finding for finding in report["findings"]}
    finding = findings[expected]
    assert finding["where"]["line"] == line_with(path, line or "# cause")
    assert advice in finding["fixes"][0]["change"]
    if name in NAMED_IN_THE_EVIDENCE:
        evidence = str([each["evidence"] for each in findings.values()])
        assert f"{path.name}:{line_with(path, '# cause')} " in evidence

    if name == "private_hooks":
        # As many tokens are kept in smaller batches.
        assert not any("split" in fix["change"] for fix in finding["fixes"])
        assert "every call of the model" in findings["steady-growth"]["message"]
    elif name == "stale_attributes":
        # Six models have had four calls each, and the seventh fails before its calls count.
        assert report["run"]["steps"] == 6 * 4
    elif name == "kept_coordinates":
        (strategy,) = [fix for fix in finding["fixes"] if "file_system" in fix["change"]]
        assert strategy["effects"][0]["after"] < 32
    elif name in ("frozen_denoiser_eval", "graph_attention_pairs", "resume_on_gpu"):
        fixed = fullest(run(name, tmp_path, "--fix")[1], "device", "allocated")
        assert finding["fixes"][0]["effects"][0]["after"] == pytest.approx(fixed, rel=0.1)
        assert finding["fixes"][0]["is_enough"]
    elif name == "dqn_stacked_frames":
        # 16 stacks of 16 x 4 x 84 x 84 floats, until the buffer has 1,400.
        rate = re.search(r"grows by ([\d.]+) MiB", findings["steady-growth"]["message"])
        assert float(rate[1]) == pytest.approx(16 * 16 * 4 * 84 * 84 * 4 / 2**20, rel=0.02)
    elif name == "cam_hooks":
        assert "faster and faster" in str(finding) and "At this rate" not in str(finding)
    elif name == "kept_targets":
        assert "all_targets" in findings["batches-retained"]["kept_by"]
    elif name in ("sgc_wide_features", "sim_step_graph"):
        assert not any("backward() for each" in fix["change"] for fix in finding["fixes"])
    elif name == "replay_default_dtype":
        assert finding["severity"] == "info" and "At this rate" not in str(finding)
    elif name == "streamed_layers_pinned":
        # 26 weights of 33 MiB are saved, and a smaller batch leaves them as they are.
        (halved,) = [
            fix for fix in findings["saved-tensors-dominate"]["fixes"] if "halve" in fix["change"]
        ]
        assert halved["effects"][0]["after"] > 26 * 33 * 2**20
