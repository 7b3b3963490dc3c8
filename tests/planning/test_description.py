"""What `verbose` prints."""

from cases import blobs

from widemargin import SVC


def test_verbose_shows_the_gap_on_standard_error(capsys):
    SVC(verbose=True).fit(*blobs(500, 8, 2, 0.5))
    out, err = capsys.readouterr()
    assert not out
    assert "KKT gap" in err
