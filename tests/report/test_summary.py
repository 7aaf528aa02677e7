"""What `check` prints."""

from pathlib import Path

from made_tables import pets
from reviewing import checked

from labelproof.report.labels.text import check_text


def test_the_summary_leads_with_the_next_step_and_keeps_its_command_on_one_line():
    table, true = pets(100)
    summary = checked(table, None, true, label="species", id="id").summary
    lines = check_text(summary, Path("my long run " * 4)).splitlines()
    assert lines[0].startswith("Next       Check 100 random rows")
    assert f"labelproof review '{'my long run ' * 4}'" in lines[1]
    assert any(line.startswith("Noise rate not measured") for line in lines)
