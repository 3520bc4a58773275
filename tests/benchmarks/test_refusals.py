import pytest

from refusals import oversized, run_capped

LIMITS = {
    "a caption of 20 million characters": "10,000",
    "JSON nested 5 million deep": "nested too deeply",
    "10,000 columns": "the limit is 200",
    "a file of 4 GB": "the limit of 250 MB",
    "a file that unpacks to 4 GB": "the limit of 250 MB",
    "a photo of 3,600 megapixels": "the limit of 200 megapixels",
    "a beam of a billion": "at most 1000",
}


@pytest.mark.slow
def test_each_oversized_input_is_refused_by_its_limit_under_a_memory_cap(tmp_path):
    seen = set()
    for what, arguments in oversized(tmp_path):
        done = run_capped(tmp_path, arguments)
        assert done.returncode == 1 and done.stderr.startswith("error: "), done.stderr[-500:]
        assert LIMITS[what] in done.stderr and len(done.stderr) < 300, done.stderr[:500]
        seen.add(what)
    assert seen == LIMITS.keys()
