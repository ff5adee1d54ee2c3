from contrasort.files.personal import personal_columns
from contrasort.files.tables import Table


def test_names_and_contact_details_are_found_by_header_or_by_cells():
    personal = {
        "RecipientLastName": ["Ito", "Roy"],
        "E-mail": ["", ""],
        "IPAddress": ["a", "b"],
        "phone_2": ["1", "2"],
        "Kontakt": ["a@example.org", "b@example.org"],
        "Rufnummer": ["+44 20 7946 0000", ""],
    }
    others = {
        "ResponseId": ["R_1", "R_2"],
        "amount": ["+12.50", "1200000"],
        "date": ["2026-01-02", "3.4.2026"],
        "description": ["write to a@example.org", "hotel"],
        "shipping": ["", ""],
    }
    assert personal_columns(Table.from_columns(others | personal)) == list(personal)
