import pytest

from driftwatch.table.plain_columns import may_be_shown
from driftwatch.table.plain_fields import public_name
from driftwatch.table.plain_values import is_plain_number
from driftwatch.table.settings import ColumnSettings

CITIES = ("Perth", "Berlin", "Tokyo")


def is_shown(field, value, others=("a", "b")):
    return may_be_shown(field, ColumnSettings(), dict.fromkeys([value, *others], 1))(value)


@pytest.mark.parametrize(
    "rule",
    [
        *("x = (415) 555-2671", "x = 07911 123456", "x = 2001:db8:85a3::8a2e:370:7334", "x = 3782 822463 10005"),
        *("name.last = Featherstonehaugh", "agent = Maria Gonzalez", "user_id = cust-90210", "birthday = 19840229"),
        *("api_key = sk_live_4eC39HqLyjWDarjtT1zdp7dc", "name.last = Brown", "user_id = 17", "api_key = test"),
        *("x = Featherstonehaugh", "x = Okonkwo", "x = Mark Brown", "x = Grace", "x = jsmith", "x = 山田太郎"),
        *("x = 1/2/84", "x = 8.8.8.8", "x = fe80::1", "x = SW1A 1AA", "x = 90210", "x = user_17", "x = 1 High Street"),
        *("shop = Chidi Okonkwo", "shop = Nguyen", "shop = AKIAIOSFODNN7EXAMPLE", "shop = cust-90210"),
        *("city = Maria Gonzalez", "city = GONZALEZ, MARIA", "location = Rue Victor Hugo 12", "city = @maria"),
        *("destination = Priya Raghunathan", "location = Maria Featherstonehaugh", "location = Hauptstraße 12"),
        *("origin = jsmith", "tenant = Okonkwo", "tenant = praghunathan", "source = Oluwaseun", "destination = 王伟"),
        *("branch = praghunathan/fix", "location = Rue de Rivoli", "device = Priyas iPhone", "created_by = Baker"),
        *("customer_code = C90210", "patient_code = 483920", "employee_code = E104233", "pin = 4821", "cvv = 123"),
        *("code = 483920", "verification_code = 4839", "badge_no = 4821", "card_last4 = 4242", "account = 4839"),
        *("user_ids = 17", "surname_2 = Brown", "email_hash = ab12", "assignee = okonkwo", "x = xx_dragon99"),
        *("x = K1A 0B1", "x = ****4242", "x = ending in 4242", "x = /home/priya", "x = PO Box 12", "x = GRACE"),
        *("password_plain = open sesame", "secret_answer = fluffy", "first_name_lower = mark", "name_raw = mark"),
        *("dob_yymmdd = 2902", "cvv_entered = 737", "uid = 17", "badge = 4829", "plate = AB12CD", "pnr = X7K2QP"),
        *("geohash = 9q8yyk", "home_lat = 37", "tenant = MRN-4829", "shop = 771204", "street_line_1 = Oak"),
        *("has_account.password = open", "before.pin = 4821", "has_email = a@b.org", "ssn_last4 = 6789"),
    ],
)
def test_a_value_that_may_be_a_persons_is_hidden(rule):
    assert not is_shown(*rule.split(" = "))


@pytest.mark.parametrize(
    "value",
    [
        *("Priya Raghunathan", "PRIYA RAGHUNATHAN", "priya.raghunathan", "Mark Okonkwo", "Priya Brown", "Li Wei"),
        *("J. Okonkwo", "Okonkwo, C.", "Grace H.", "Dr Brown", "Ludwig van Beethoven", "Иван Петров", "山田太郎"),
        *("jsmith", "jkowalczyk", "Priya's phone", "assigned to Priya", "Kerkstraat 4", "password hunter2"),
        *("bob at example dot com", "mark [at] example.org"),
    ],
)
def test_no_field_and_no_company_vouches_for_a_value_that_is_shaped_like_a_name(value):
    assert not any(is_shown(field, value, CITIES) for field in ("x", "type", "location", "city", "model"))


@pytest.mark.parametrize(
    "rule",
    [
        *("carrier = DL", "country = FRA", "city = New York", "x = DL", "x = New York", "x = en_US", "x = us-east-1"),
        *("x = Married-civ-spouse", "x = <1H OCEAN", "x = Offline TA/TO", "x = 25000-50000", "x = 2024-Q1", "x = c07"),
        *("x = setosa", "x = Thu", "x = White", "x = 30 Days Late", "city = Charlotte", "city = 東京", "zip = 90210"),
        *("origin = LGA", "brand = Ford", "segment = Globex", "product_id = SKU-10023", "os = Ubuntu 22.04"),
        *("model_version = churn-2024-03-01T12:00", "app_version = 2.10.114", "build = 9f3c2ab"),
        *("dest = DAY", "location = Perth", "branch = main", "store = 10023", "error_code = E5021", "x = store12"),
        *("contact = cellular", "city = San Ramon", "occupation = Machine-op-inspct", "country = Trinadad&Tobago"),
        *("has_email = yes", "user.hasPhone = 1", "own_telephone = none", "days_since_login = 7", "sku = 771204"),
        *("login_count_7d = 3", "ip_country = US", "address.city = Perth", "PhoneService = No", "latitude = 37"),
        *("email_verified = yes", "customer_num_orders = 3", "accounts_per_ip = 2", "NAME_CONTRACT_TYPE = Cash"),
    ],
)
def test_an_ordinary_value_is_shown(rule):
    assert is_shown(*rule.split(" = "))


def test_a_value_is_judged_by_the_rest_of_its_column():
    assert is_shown("x", "Brown", ["Red", "Green"]) and not is_shown("x", "Brown", ["Gonzalez", "Nguyen"])
    assert is_shown("x", "unknown", ["Gonzalez", "Nguyen"])
    assert is_shown("x", "kaios", ["android", "linux"]) and not is_shown("x", "kaios", ["okonkwo", "adeyemi"])
    assert not is_shown("x", "Brown", ["Gonzalez", "none", "unassigned", "system"])
    assert not is_shown("x", "Brown", ["Baker", "Green"])
    many = [f"u{number}" for number in range(1000)]
    assert is_shown("x", "u17", many[:50]) and not is_shown("x", "u17", many) and is_shown("store", "u17", many)


def test_many_rows_of_one_plain_value_clear_no_unknown_word():
    assert not may_be_shown("x", ColumnSettings(), {"unassigned": 900, "okonkwo": 50, "adeyemi": 50})("okonkwo")


@pytest.mark.parametrize("place", ["AliceSprings", "Nuriootpa", "WaggaWagga", "NorahHead", "Katherine"])
def test_an_unlisted_location_is_shown_only_among_listed_places(place):
    assert is_shown("Location", place, CITIES) and not is_shown("Location", place)


def test_a_long_whole_number_is_an_id_in_a_field_named_for_someone():
    shows = {name: may_be_shown(name, ColumnSettings(), None) for name in ("agent", "price_per_passenger")}
    assert shows["agent"](240) and not shows["agent"](4839) and shows["price_per_passenger"](4839)
    assert list(map(may_be_shown("shop", ColumnSettings(), None), (10_023, 771_204))) == [True, False]


def test_a_number_is_shown_unless_it_is_as_long_as_an_id():
    assert all(map(is_plain_number, (0.30000001192092896, -999, 123_456, 1_250_000, 2**31 - 1, 1.797e308)))
    assert not any(map(is_plain_number, (19_840_229, 4_155_552_671, 378_282_246_310_005, 4.111111111111111e18)))


def test_a_field_keeps_its_name_unless_that_may_be_a_persons():
    ordinary = ["fnlwgt", "CRSDepTime", "Einkommen", "年齢", "mark_price", "sales_2023_2024", "emb.767", "@timestamp"]
    assert list(map(public_name, ordinary)) == ordinary
    for key in ("Maria Gonzalez", "maria.gonzalez", "07911 123456", "415.555.2671", "fe80::1", "cust-90210", "jsmith"):
        assert (public_name(key), public_name(f"scores.{key}.mean")) == ("<hidden>", "scores.<hidden>")
    assert public_name("scores.Okonkwo") == public_name("scores.maria_okonkwo") == "scores.<hidden>"


def test_the_key_of_a_nested_object_is_shown_only_if_it_is_known_words_and_codes():
    for key in ("priya_raghunathan", "jkowalczyk", "xx_dragon99", "oluwaseun", "Brown", "grace", "sk_live_abcd"):
        assert public_name(f"scores.{key}") == "scores.<hidden>"
    assert public_name("users.4821") == "users.<hidden>"
    assert public_name("features.priya_raghunathan") == "features.<hidden>"
    ordinary = ["cons.conf.idx", "geo.lon", "stats.p99", "order.totalAmount", "net.layer12", "features.fnlwgt"]
    assert list(map(public_name, ordinary)) == ordinary


def test_a_long_number_in_a_fields_name_does_not_stall_the_judging():
    assert not is_shown(f"city_{'1' * 60}_x", "Charlotte")


def test_a_field_that_is_named_like_an_address_is_dropped_unless_it_is_shown():
    for name in ("seen.a@b.org", "(415) 555-2671", "2001:db8:85a3::8a2e:370:7334"):
        assert ColumnSettings().ignores(name) and not ColumnSettings(show=[name]).ignores(name)
