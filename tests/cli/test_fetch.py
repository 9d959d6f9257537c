def test_fetch_reads_a_file_by_section_and_in_parts(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "port").write_text(
        "# Port\n\n## Fees\n\nTen [pounds](https://a.example).\n\n## Tides\n\nNoon."
    )
    shown = cli("fetch", "port", "-s", "fees", "--no-links", "--offset", 9, "--max-chars", 6, api_key=None)
    assert shown.stdout.endswith("/port\n\nTen \n")
    assert "--offset 13" in shown.stderr


def test_a_mistyped_file_is_not_looked_up_and_a_piped_name_is_not_opened(cli, tmp_path):
    for name in ("reprot.pdf", "./gone"):
        assert "There is no file" in cli("fetch", name, status=1).stderr
    (tmp_path / "notes.txt").write_text("Private.")
    assert "not a valid URL" in cli("fetch", "-", stdin=str(tmp_path / "notes.txt"), status=1).stderr
