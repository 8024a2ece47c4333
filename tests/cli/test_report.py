from pathlib import Path


def test_a_report_takes_the_options_of_evaluate(run, table):
    table.assign(customer=table.index // 2, fee=table["status"] == "bad").to_csv(
        "more.csv", index_label="id"
    )
    options = "-t status --ignore id --group customer --time opened -l imbtree --folds 3"
    outcome = run(f"report more.csv -o page.html --objective top=0.02 --title Q3 {options}")
    page = " ".join(Path("page.html").read_text(encoding="utf-8").split())
    for words in "<h1>Q3</h1>", "periods by opened", "600 groups (customer)", "Flagging the 2%":
        assert words in page
    assert "alone nearly gives the label" in page
    assert "--ignore fee" in outcome.err
    assert outcome.out == ""


def test_a_report_spares_its_input_and_an_older_page(fails, table):
    before = Path("loans.csv").read_bytes()
    assert "uses that file" in fails("report loans.csv -o ./loans.csv", 2)
    assert Path("loans.csv").read_bytes() == before
    Path("page.html").write_text("older")
    assert "folds" in fails("report loans.csv -o page.html --folds 5000")
    assert Path("page.html").read_text() == "older"
