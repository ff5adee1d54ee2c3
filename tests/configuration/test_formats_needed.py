import pytest

from contrasort import ContrastiveClusteringConfig, HGCLRConfig, SCCLConfig


@pytest.mark.parametrize(
    ("cls", "values"),
    [
        (SCCLConfig, {"num_corrections": 1}),
        (SCCLConfig, {"strip_markup": True}),
        (SCCLConfig, {"boilerplate": ["00"]}),
        (SCCLConfig, {"lower_case": True}),
        (HGCLRConfig, {"prompt": "query: "}),
        (HGCLRConfig, {"chunked_length": 1024}),
        (HGCLRConfig, {"pooling": "max"}),
        (ContrastiveClusteringConfig, {"after_pooling": [{"kind": "normalize"}]}),
    ],
)
def test_what_the_first_release_would_misread_raises_the_format(cls, values):
    assert (cls().format_version, cls(**values).format_version) == (1, 2)
