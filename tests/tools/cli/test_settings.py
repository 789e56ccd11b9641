"""`--settings`."""

import re

import pytest

EVERY_KEY = """\
# Tuned for the café's arm.
backend = "cpu"
threads = 3
device = 0
timeout_ms = 2500.5

[memory_budget]
host_bytes = 300_000_000
pinned_bytes = 1e6
device_bytes = 2_000_000_000

[cuda]
tf32 = true
libraries = false
overlap = false
workspace_bytes = 0
plan = "only read on cuda.toml"
ignore_stale_plan = true
"""


@pytest.fixture
def verify_with(demo_bundle, tmp_path):
    """The arguments that verify the demo under the given settings."""

    def arguments(text, encoding="utf-8"):
        path = tmp_path / "robot.toml"
        path.write_bytes(text.encode(encoding))
        return "verify", demo_bundle, "--settings", path

    return arguments


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(EVERY_KEY, id="plain"),
        pytest.param("\ufeff" + EVERY_KEY.replace("\n", "\r\n"), id="BOM and CRLF"),
        pytest.param(EVERY_KEY.replace("= 3\n", "= 3.0\n").rstrip(), id="3.0 and no last newline"),
    ],
)
def test_settings_are_read_as_editors_save_them(actuon, verify_with, text):
    report = actuon.json(*verify_with(text))
    assert (report["backend"], report["threads"]) == ("cpu", 3)


def test_an_empty_file_keeps_the_defaults(actuon, verify_with):
    result = actuon.call(*verify_with(""))
    assert "actuon: chose " in result.stderr
    assert "1 thread\n" in result.stdout


def test_flags_win(actuon, verify_with):
    arguments = verify_with('backend = "reference"\nthreads = 3')
    assert actuon.json(*arguments)["backend"] == "reference"
    assert actuon.json(*arguments, "--backend", "cpu")["threads"] == 3
    assert actuon.json(*arguments, "--backend", "cpu", "--threads", 1)["threads"] == 1
    assert "actuon: chose " in actuon.call(*arguments, "--backend", "auto").stderr


def test_the_budget_is_exact(actuon, demo_bundle, tmp_path):
    needed = actuon.json("inspect", demo_bundle, "--backend", "cpu")["memory"]["host"]
    settings = tmp_path / "robot.toml"
    arguments = [demo_bundle, "--backend", "cpu", "--settings", settings]
    settings.write_text(f"memory_budget.host_bytes = {needed}")
    actuon.call("bench", *arguments, "--iterations", 1)

    settings.write_text(f"memory_budget.host_bytes = {needed - 1}")
    message = actuon.refusal("bench", *arguments)
    assert all(words in message for words in ["budget", str(needed), str(needed - 1)])
    assert actuon.json("inspect", *arguments)["memory"]["host"] == needed


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("memory_budget = 5", "memory_budget: expected a table, got 5"),
        ('memory_budget.host_bytes = "1 GB"', "host_bytes: expected a whole number"),
        ("memory_budget.host_bytes = 0", "host_bytes: expected a whole number from 1"),
        ('threads = "2"', 'threads: expected a whole number from 1 to 256, got the string "2"'),
        ("threads = 1.5", "threads: expected a whole number from 1 to 256, got 1.5"),
        ("threads = true", "threads: expected a whole number from 1 to 256, got true"),
        ("threads = 4294967297", "threads: expected a whole number from 1 to 256"),
        ("device = -1", "device: expected a whole number from 0"),
        ("timeout_ms = 0", "timeout_ms: expected milliseconds"),
        ("timeout_ms = nan", "timeout_ms: expected milliseconds"),
        ('backend = "gpu"', 'backend: expected "auto", "cuda", "cpu" or "reference", got the'),
        ("backend = 1", 'backend: expected "auto", "cuda", "cpu" or "reference", got 1'),
        ("cuda = true", "cuda: expected a table, got true"),
        ("cuda.tf32 = 1", "tf32: expected true or false, got 1"),
        ('cuda.libraries = "no"', 'libraries: expected true or false, got the string "no"'),
        ("cuda.workspace_bytes = -1", "workspace_bytes: expected a whole number from 0"),
        ('cuda.plan = ""', 'plan: expected a path, got the string ""'),
        ("cuda.plan = true", "plan: expected a path, got true"),
        ('cuda.plan = "~/plan.toml"', "plan: expected a path without ~"),
        (r'recorder.path = "logs\robot"', "path: expected a path with /"),
        (r"cuda.plan = 'plans\arm.toml'", "plan: expected a path with /"),
    ],
)
def test_a_mistake_is_refused_with_its_line(actuon, verify_with, line, cause):
    message = actuon.refusal(*verify_with(f"\ufeff# Settings\r\n\r\n{line}\r\n"))
    assert f"robot.toml: line 3: {cause}" in message


@pytest.mark.parametrize(
    ("table", "key", "advice"),
    [
        ("", "thread", 'did you mean "threads"?'),
        ("", "num_threads", 'did you mean "threads"?'),
        ("", "Backend", 'did you mean "backend"?'),
        ("", "timeout", 'did you mean "timeout_ms"?'),
        ("", "gaurds", "did you mean [guards]?"),
        ("", "memory", "did you mean [memory_budget]?"),
        ("", "fps", '"fps" belongs under [control]'),
        ("", "motor", '"motor" is the table [realtime.motor]'),
        ("cuda", "TF-32", 'did you mean "tf32"?'),
        ("cuda", "threads", '"threads" belongs above the first table'),
        ("control", "async", 'did you mean "asynchronous"?'),
        ("control", "maxHoldTicks", 'did you mean "max_hold_ticks"?'),
        ("control", "max_change", '"max_change" belongs under [guards]'),
        ("control", "guards", '"guards" is the table [guards]'),
        ("guards", "max", 'did you mean "maximum"?'),
        ("guards", "max-chnage", 'did you mean "max_change"?'),
        ("recorder", "colour", "expected path or chunks"),
        ("recorder", "minimun", 'expected path or chunks; "minimum" belongs under [guards]'),
        ("realtime.motor", "cpu", 'did you mean "cpus"?'),
        (
            "realtime",
            "cpus",
            '"cpus" belongs under [realtime.policy], [realtime.workers] or [realtime.motor]',
        ),
        (
            "memory_budget",
            "device",
            'did you mean "device_bytes"? Otherwise "device" belongs above the first table',
        ),
    ],
)
def test_an_unknown_key_gives_its_line_and_the_one_meant(actuon, verify_with, table, key, advice):
    header, where = (f"[{table}]", f" under [{table}]") if table else ("", "")
    message = actuon.refusal(*verify_with(f"\ufeff{header}\r\n\r\n{key} = 1"))
    assert message.endswith(f'robot.toml: line 3: unknown key "{key}"{where}; {advice}\n')


def test_a_misspelt_header_gives_its_own_line(actuon, verify_with):
    message = actuon.refusal(*verify_with("threads = 2\n[realtime.moter]\ncpus = 1"))
    assert 'line 2: unknown key "moter" under [realtime]; did you mean [realtime.motor]?' in message


def test_the_keys_on_offer_are_those_of_the_manual_and_are_all_read(
    actuon, verify_with, repository
):
    def offered(table):
        header = f"[{table}]\n" if table else ""
        listing = actuon.refusal(*verify_with(header + "zzz = 1")).partition("; expected ")[2]
        for key in re.split(", | or ", listing.strip()):
            if key.startswith("["):
                yield from offered(key.strip("[]"))
                continue
            # No key takes a date, so only its own reader can refuse one.
            assert f"{key}: expected" in actuon.refusal(*verify_with(f"{header}{key} = 2020-01-01"))
            yield key

    documented = {"path", "chunks"}  # The page on the recorder gives these in prose.
    for page in ("cli", "control", "realtime"):
        text = (repository / f"docs/{page}.md").read_text()
        first_example = re.search(r"```toml\n(.*?)```", text, re.DOTALL)[1]
        documented |= set(re.findall(r"^(\w+) =", first_example, re.MULTILINE))
    assert set(offered("")) == documented


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ('backend = "CPU"', 'did you mean "cpu"?'),
        ('control.joint_kinds = ["position", "vel"]', 'did you mean "velocity"?'),
        ('control.guidance_schedule = "EXP"', 'did you mean "exp"?'),
        ('realtime.stream_priority = "high"', 'did you mean "highest"?'),
        ('threads = "2"', "write 2, without quotes"),
        ('control.fps = "29.97"', "write 29.97, without quotes"),
        ('cuda.tf32 = "True"', "write true, without quotes"),
    ],
)
def test_a_value_that_is_nearly_right_is_corrected(actuon, verify_with, line, advice):
    assert actuon.refusal(*verify_with(line)).endswith(f"; {advice}\n")


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("backend = cpu", "in `backend = cpu`; put text in quotes"),
        ("control.joint_kinds = [position]", "put text in quotes"),
        ("cuda.plan = ./arm.toml", "put text in quotes"),
        ("cuda.tf32 = True  # It's faster.", "write true or false, in lower case"),
        ("cuda.tf32 = no", "write true or false"),
        ("guards.minimum = [0, -Inf]", "write inf or -inf"),
        ("guards.minimum = [0, -.5]", "write a number as"),
        ("guards.max_change = 0,5", "write a number as"),
        ("control.fps = 30.", "write a number as"),
        ("timeout_ms = 30 ms", "with no unit"),
        ("timeout_ms = None", "leave the key out"),
        ("timeout_ms =", "leave the key out"),
        (r'cuda.plan = "C:\Users\arm.toml"', "with /"),
        ("backend = \u201ccpu\u201d", "in `backend = ?cpu?`; replace the curly quotes"),
        ("device\u00a0= 0", "replace the invisible character"),
        ("guards.minimum = \u22121", "replace the dash"),
        ("device = 0\rtimeout_ms = 1", "end each line with LF or CRLF"),
        ("threads = 3", "give each key and each table once"),
        ("backend: cpu", "not YAML or JSON"),
        ("; A comment", "start a comment with #"),
        ("```toml", "remove the code fence"),
    ],
)
def test_a_line_that_is_not_toml_is_shown_with_its_cure(actuon, verify_with, line, cure):
    message = actuon.refusal(*verify_with(f"\ufeffthreads = 2\r\n{line}\r\n# The end\r\n"))
    assert "robot.toml: line 2: " in message
    assert cure in message


def test_a_wrong_element_gives_its_own_line(actuon, verify_with):
    message = actuon.refusal(*verify_with("[guards]\nminimum = [\n  0,\n  true,\n]"))
    assert "line 4: minimum: expected a number" in message


def test_a_relative_path_starts_at_the_file(actuon, verify_with, tmp_path):
    (tmp_path / "logs").mkdir()
    _, *arguments = verify_with('recorder.path = "logs/arm.recording"')
    actuon.call("rollout", *arguments, "--backend", "cpu", "--episodes", 1)
    assert (tmp_path / "logs/arm.recording").is_file()


def test_a_table_that_has_no_effect_is_mentioned(actuon, verify_with):
    _, *arguments = verify_with('backend = "cpu"\nguards.maximum = 1\nrecorder.chunks = 5')
    assert actuon.call("bench", *arguments, "--iterations", 1).stderr == (
        "actuon: [guards] is not used by bench\nactuon: [recorder] is not used by bench\n"
    )
    assert actuon.call("rollout", *arguments, "--episodes", 1).stderr == (
        "actuon: [recorder] is not used, because it needs a path or --record\n"
    )


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("format", "Format", 'line 2: unknown key "Format"; did you mean "format"?'),
        (
            "driver_",
            "driver-",
            'line 7: unknown key "driver-version"; did you mean "driver_version"?',
        ),
        ("candidate", "candiate", 'line 14: unknown key "candiate"; did you mean "candidate"?'),
        ("false", "False", "in `tf32 = False`; write true or false"),
    ],
)
def test_a_plan_gets_the_same_advice(
    actuon, repository, demo_bundle, tmp_path, right, wrong, cause
):
    text = (repository / "tests/tools/tuning/released/format-1.toml").read_text()
    plan = tmp_path / "plan.toml"
    plan.write_text(text.replace(right, wrong, 1), "utf-8-sig", newline="\r\n")
    assert cause in actuon.refusal("verify", demo_bundle, "--backend", "cuda", "--plan", plan)


def test_an_unreadable_file_is_refused(actuon, verify_with, demo_bundle, tmp_path):
    assert "save the file as UTF-8" in actuon.refusal(*verify_with(EVERY_KEY, "utf-16"))
    assert "as in UTF-16" in actuon.refusal(*verify_with(EVERY_KEY, "utf-16-le"))
    assert "save the file as UTF-8" in actuon.refusal(*verify_with(EVERY_KEY, "cp1252"))
    for path, cause in [
        (tmp_path / "absent.toml", "No such file"),
        (tmp_path, "got a folder"),
        (demo_bundle, "expected at most 65536 bytes"),
    ]:
        assert cause in actuon.refusal("verify", demo_bundle, "--settings", path)
