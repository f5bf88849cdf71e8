from support import QUICK_ARGUMENTS


def test_only_a_sweep_resumes(command):
    job = ["algo=mrt", "metrics=[]", "time_limit=60", *QUICK_ARGUMENTS]
    assert "1 ran" in command("run", *job).out
    assert "1 ran" in command("run", *job).out
    assert "1 already done" in command("run", "-m", *job).out
