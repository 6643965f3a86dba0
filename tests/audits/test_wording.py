import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobule.audits.terms import REPORTED_CANCERS
from lobule.audits.wording import understand

WORDINGS = {
    "normal": """
        B1 | b1 - normal breast tissue | Normal | M-00100 | Unremarkable fibrofatty tissue
        B1 (inadequate) | No significant abnormality | Normal breast tissue, no atypia
    """,
    "benign": """
        B2 | B2 - fibroadenoma | Fibroadenoma (B2) | B 2 | 9010/0 | M90100 | M-74320 | 65877006
        UDH | Usual ductal hyperplasia without atypia | Fat necrosis | Benign, no malignancy
        No evidence of invasive carcinoma | no evidence of malignancy | Negative for malignancy
        Fibroadenoma; no evidence of invasive carcinoma | Fibroadenoma, no DCIS or invasion
        Fibrocystic change. No atypia, DCIS or invasive carcinoma identified.
        Sclerosing adenosis, negative for in situ and invasive carcinoma
        Benign breast tissue; invasive carcinoma is not identified | No tumour seen
        Fibroadenoma, DCIS not seen | No atypia, fibroadenoma | B2 Fibroadenom
        Left breast, 2 o'clock, core biopsy: fibroadenoma with microcalcifications
        No malignancy, B2 | Non-malignant | Fibroadenoma w/o atypia | T-04000 M-90100
        Benign breast tissue with no evidence of in-situ or invasive malignancy
        Fibroadenoma. Neither DCIS nor invasive carcinoma is seen | B2 - no atypia/malignancy
        Fibroadenoma; ductal carcinoma in situ (DCIS) not seen | UDH, no solid or cribriform DCIS
        UDH. Invasive high-grade carcinoma is not seen | UDH. No evidence of: DCIS or invasion
        Columnar cell change, no ADH, no DCIS | No evidence of invasive carcinoma; fibroadenoma
        UDH. ADH, DCIS and invasive carcinoma are not seen | Benign: yes; DCIS: no; invasive: no
        LEFT BREAST, 10:00, 5 CM FROM NIPPLE: FIBROADENOMA. NEGATIVE FOR ATYPIA AND MALIGNANCY.
        Right breast: - Fibrocystic changes with calcifications. - No atypia identified.
        Benign intramammary lymph node | Fibrosis, no residual carcinoma | Block B5: fibroadenoma
    """,
    "ADH": """
        ADH | B3 - ADH | Atypical ductal hyperplasia | M72175 | Fibroadenoma with ADH
        ADH, no DCIS | B3: ADH, cannot exclude DCIS
    """,
    "LCIS": """
        LCIS | Lobular carcinoma in situ | lobular carcinoma in-situ (LCIS), classic type | 8520/2
        Lobular carcinoma, in situ | In situ lobular carcinoma | LCIS, no invasive carcinoma
        Lobular in situ carcinoma | Lobular carcinoma - in situ | Lobular carcinoma (in situ)
    """,
    "papilloma": "Intraductal papilloma | 8503/0 | Benign papilloma without atypia | B2 papilloma",
    "radial scar": "Radial scar/complex sclerosing lesion | B3 (radial scar)",
    "phyllodes tumour": "Benign phyllodes tumour | 9020/1",
    "FEA and ALH": "Flat epithelial atypia and atypical lobular hyperplasia",
    "B3": "B3 | B3 with atypia | Lesion of uncertain malignant potential | B3 spindle cell lesion",
    "B4": "B4 | B4 - suspicious for invasive carcinoma | Suspicious of malignancy, B4",
    "dcis": """
        B5a | B5A | B5(a) | DCIS | B5a DCIS high grade | 8500/2 | M-85002 | M8500/2 | B5 - DCIS
        DCIS, no invasion | High-grade DCIS with comedo necrosis; no evidence of invasive carcinoma
        Ductal carcinoma in situ without microinvasion | Non-invasive ductal carcinoma | in situ
        Malignant: DCIS | ADH and DCIS | DCIS + LCIS | Papilloma with DCIS | DCIS, ER-negative
        Invasive carcinoma: not identified. DCIS: present | DCIS (invasion absent)
        Invasive carcinoma: no; DCIS | DCIS, negative for invasion | B5a - malignant, in situ
        No invasive carcinoma but extensive DCIS | Intraductal carcinoma
        Mucinous carcinoma in situ | Non-invasive mucinous carcinoma | Ductal carcinoma: in situ
    """,
    "invasive": """
        B5b | IDC NST G2 | ILC | 8500/3 | M-85203 | 85003 | 8500/32 | C50.9 8480/3 | 82711006
        Invasive carcinoma of no special type, grade 3 | Invasive ductal carcinoma, NOS
        Invasive carcinoma, no special type | Infiltrating duct carcinoma | B5b IDC + DCIS
        DCIS with microinvasion | Invasive lobular carcinoma and LCIS | M85002/M85003
        IDC, no DCIS | Invasive carcinoma, no lymphovascular invasion | Mucinous carcinoma
        IDC grade 2, ER positive, PR negative, HER2 negative (1+), Ki-67 20% | IDC triple negative
        In situ and invasive ductal carcinoma | Left: B2 fibroadenoma; right: B5b IDC
        Invasive carcinoma, margins negative | B5b - IDC with osteoclast-like giant cells
        IDC, DCIS not identified | IDC ER+ HER2- | B5 invasive carcinoma | B5b malignant
        IDC ER negative | IDC (DCIS not seen) | IDC negative margins | IDC without mucinous features
        IDC ER/PR negative | IDC, ER and PR negative | IDC with necrosis absent | IDC node negative
        Carcinoma NST | Invasive carcinoma with lobular features, tumour size 12 mm
        No special type carcinoma | IDC, Nottingham grade 2 (3+2+1), 9 mm in greatest dimension
        ILC, G2, ER+/PR+/HER2- | 1. Left breast: IDC. 2. Left axilla: benign lymph node
    """,
    "malignant": """
        B5 | B5c | Malignant | carcinoma | Lobular carcinoma | 8000/3 | Malignant phyllodes tumour
    """,
    None: """
        see comment | pending | ? | ?DCIS | DCIS? | B5b? | ?B2 | B6 | B2/B3 | 8500 | 9999/3 | 12345
        Suspicious for invasive carcinoma | Cannot exclude DCIS | ADH vs DCIS | ADH/DCIS
        Invasive carcinoma not excluded | Probable fibroadenoma | DCIS, at least | Atypia
        History of IDC; fat necrosis | Previous B5b, now scar | B2 amended to B5b | not benign
        B2 - invasive carcinoma | B5b fibroadenoma | B5a IDC | B5b - no malignancy | not B5b
        No invasion | No DCIS | No atypia | No invasive carcinoma, DCIS | Fibroadenoma with atypia
        kein Karzinom | kein DCIS | Fibroadenoma and lymphoma | Insufficient for diagnosis
        Carcinoma in situ, lobular type | Normal tissue and tumour | B5b was ruled out | no B5b
        Invasive carcinoma, negative | Invasive carcinoma: 0 | IDC 2019; scar | Paget's disease
        No LVI, IDC, ER/PR positive | No DCIS with microinvasion | DCIS not seen at margin
        Benign or malignant | DCIS, suspicious for microinvasion | absent DCIS | Metastatic melanoma
    """,
}


# Each has only known words, or a B category, and a careless reading of it would be wrong.
TRAPS = {
    "signs": """
        Fibroadenoma, DCIS (-) | DCIS; invasion: - | [x] Benign [ ] DCIS | Fibroadenoma, ≠ DCIS
        DCIS +/- invasion | DCIS ± microinvasion | ADH -> DCIS | ADH-DCIS | Benign. R/O carcinoma
    """,
    "alternatives": """
        B2-3 | B4-B5 | B5a/b | B3/4 | B2 or 3 | Fibroadenoma, or phyllodes tumour
        Fibroadenoma with calcifications or DCIS
    """,
    "reach of a denial": """
        Fibroadenoma without ADH and ALH | No DCIS and invasive carcinoma is present
        Fibroadenoma. Negative for: DCIS; invasive carcinoma | Benign - DCIS no - invasive no
        Fibrosis. DCIS present and invasion not seen | Left no DCIS / right IDC
        No tubular pattern in the invasive carcinoma | UDH. ADH, DCIS, invasive carcinoma not seen
        Fibroadenoma. Invasive ca. not seen | Benign breast tissue, clear of malignancy
    """,
    "said of a cancer": """
        Margins negative for carcinoma | Lymph node negative for carcinoma | No other malignancy
        No residual invasive carcinoma | No lobular carcinoma | No tumour necrosis | Normal ER
        Fibrosis. ER positive, HER2 3+ | pT1c, scar | Poorly differentiated lesion with fibrosis
        Adjacent breast tissue is unremarkable
    """,
    "words with two meanings": """
        Fibroadenoma, ca. 12 mm | Benign with Ca++ | Cyst, needle in situ | Fibroadenoma. Lin
        Biopsy no 3 invasive carcinoma | Carcinoma in situ (LCIS) | LCIS, non-invasive
        Fat necrosis, IDC 3/21 | Fibroadenoma. Invasive carcinoma: | No epithelium, no malignancy
    """,
    "a category that is not the diagnosis": """
        B1-B4 fibroadenoma | B3: fibroadenoma | B1 angiosarcoma | B2 pending levels | B2 possibly
        Cannot exclude: B5b | Clinical impression: B5 | B5b IDC ruled out | B5b IDC? | B2 - Karzinom
        Right: B2. Left: see separate report
    """,
}


def listed(text):
    return [report.strip() for line in text.strip().splitlines() for report in line.split("|")]


@pytest.mark.parametrize("name", WORDINGS)
def test_reports_as_laboratories_word_them(name):
    read = {report: understand(report) for report in listed(WORDINGS[name])}
    wrong = {report: found for report, found in read.items() if (found and found.name) != name}
    assert wrong == {}


@pytest.mark.parametrize("kind", TRAPS)
def test_nothing_is_guessed(kind):
    assert [report for report in listed(TRAPS[kind]) if understand(report)] == []


def test_a_synoptic_report_over_several_lines():
    report = "Diagnosis:\r\nDCIS\r\nInvasive carcinoma:\r\n  Not identified\r\n"
    assert understand(report).name == "dcis"


def test_a_line_break_does_not_cut_a_denial_short():
    for report in (
        "Fibroadenoma. No evidence of\ninvasive carcinoma",
        "No DCIS or\ncarcinoma",
        "FIBROADENOMA\nNO DCIS OR INVASIVE\nCARCINOMA",
        "Fibroadenoma\nInvasive carcinoma\nnot identified",
    ):
        assert understand(report).name == "benign"


@pytest.mark.parametrize(
    "report",
    ["", " ", "no " * 100_000, "B2 " + "ductal " * 100_000, "ER " + "1" * 4000 + "x"],
    ids=len,
)
def test_nothing_and_too_much_are_unknown(report):
    assert understand(report) is None


@given(
    st.sampled_from(["Fibroadenoma", "B2", "UDH", "ADH", "Normal breast tissue", "9010/0"]),
    st.sampled_from([". ", "; ", ", ", " - ", " with ", "\n", " "]),
    st.sampled_from(["no {}", "no evidence of {}", "negative for {}", "{} not seen", "?{}"]),
    st.lists(st.sampled_from(["DCIS", "invasive carcinoma", "malignancy", "IDC"]), min_size=1),
)
def test_a_denied_cancer_is_never_read_as_reported(finding, join, denial, cancers):
    found = understand(finding + join + denial.format(" or ".join(cancers)))
    assert found is None or found.category not in REPORTED_CANCERS


@given(st.text(max_size=60))
def test_any_text_is_read_or_not_without_an_error(text):
    assert understand(text) == understand(f" {text} ")
