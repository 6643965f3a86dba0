"""The words and codes of breast biopsy reports. Patterns match lower-case text without hyphens."""

from typing import Literal, NamedTuple

# `b3` is a lesion of uncertain malignant potential, `b4` is suspicious of malignancy, and
# `malignant` is a cancer that is not said to be in situ or invasive.
Category = Literal["normal", "benign", "b3", "b4", "dcis", "malignant", "invasive"]
CATEGORIES: tuple[Category, ...] = ("normal", "benign", "b3", "b4", "dcis", "malignant", "invasive")
CATEGORY_TITLES: dict[Category, str] = {
    "normal": "Normal (B1)",
    "benign": "Benign (B2)",
    "b3": "Uncertain potential (B3)",
    "b4": "Suspicious (B4)",
    "dcis": "DCIS (B5a)",
    "malignant": "Malignant, kind not given (B5)",
    "invasive": "Invasive carcinoma (B5b)",
}
REPORTED_CANCERS: tuple[Category, ...] = ("dcis", "malignant", "invasive")


class Reported(NamedTuple):
    """What a report says."""

    category: Category
    lesion: str = ""  # the name of a B3 lesion, such as ADH

    @property
    def name(self) -> str:
        return self.lesion or {"b3": "B3", "b4": "B4"}.get(self.category, self.category)

    @property
    def gravity(self) -> int:
        return CATEGORIES.index(self.category)


NORMAL, BENIGN, DCIS = Reported("normal"), Reported("benign"), Reported("dcis")
MALIGNANT, INVASIVE = Reported("malignant"), Reported("invasive")
B3, B4 = Reported("b3"), Reported("b4")
ADH, ALH, LCIS = Reported("b3", "ADH"), Reported("b3", "ALH"), Reported("b3", "LCIS")
PAPILLOMA, RADIAL_SCAR = Reported("b3", "papilloma"), Reported("b3", "radial scar")
PHYLLODES = Reported("b3", "phyllodes tumour")

B_CATEGORIES = {"1": NORMAL, "2": BENIGN, "3": B3, "3a": B3, "3b": B3, "4": B4}
B_CATEGORIES |= {"5": MALIGNANT, "5a": DCIS, "5b": INVASIVE, "5c": MALIGNANT, "5d": MALIGNANT}

# Five digits are a morphology code of SNOMED or ICD-O (8500/3 is M-85003); more, of SNOMED CT.
_CODES = {
    NORMAL: "00100 00120",
    BENIGN: "09450 32100 33400 40000 41610 43000 49000 54110 72000 72170 73310 74200 74220 74320 "
    "75500 78060 78266 82040 82110 88500 90100 90110 90160 90300 65877006 254845004 27431007 "
    "67617000 76197007 57597008 50916005 21381006 81274009 22049009 399294002 51398009",
    ADH: "72175 6660000",
    ALH: "72105 33889003",
    LCIS: "85192 85202 109888004",
    PAPILLOMA: "80500 85030 85040 85050 5244003 47488001 711329002",
    RADIAL_SCAR: "78731 133855003",
    PHYLLODES: "90200 90201 71232009",
    DCIS: "80102 80502 82012 82302 85002 85012 85032 85042 85072 85092 85222 85232 "
    "86616005 78197004 128696009 10376009",
    INVASIVE: "80103 80503 81403 82003 82013 82113 84013 84803 85003 85013 85023 85033 85043 "
    "85073 85093 85103 85133 85203 85213 85223 85233 85243 85303 85413 85753 "
    "82711006 89740008 30156004 32913002 72495009 4631006 25910003",
    MALIGNANT: "80003 90203 87913009",
}
CODES = {code: meaning for meaning, codes in _CODES.items() for code in codes.split()}

_CANCER = r"(?:(?:adeno)?carcinomas?|cancer)"
_CARCINOMA = rf"(?:{_CANCER}|ca)"  # alone, `ca` may be calcium or circa
_TUMOUR = r"(?:tumou?rs?|neoplasm|lesions?)"
_IN_SITU = r"(?:in ?situ|non ?invasive|non ?infiltrating)"
_DUCTAL = r"(?:intra ?)?duct(?:al)?"
_KIND = (
    r"(?:(?:ductal|duct|lobular|mammary|breast|mixed|papillary|micropapillary|solid|cribriform"
    r"|apocrine|pleomorphic|classic|mucinous|tubular|medullary|metaplastic|ductal and lobular"
    r"|(?:low|intermediate|high) grade) ){0,4}"
)

# In situ, but not said to be ductal. It means DCIS unless the report speaks of a lobular kind.
IN_SITU = rf"{_KIND}{_CARCINOMA}[,:]? {_IN_SITU}|{_IN_SITU}(?: {_KIND}{_CARCINOMA}| malignancy)?"
# Denied in these very words, with no other finding, a cancer leaves the report benign.
ANY_CANCER = rf"(?:invasive )?(?:{_CANCER}|malignancy|tumou?r)"

# The first pattern that matches at a place wins, so the longer wordings come first.
DIAGNOSES: tuple[tuple[str, Reported], ...] = (
    (
        rf"(?:classic |pleomorphic )?lobular(?: type)? {_CARCINOMA}[,:]? {_IN_SITU}|p?lcis"
        rf"|(?:{_IN_SITU} lobular|lobular(?: type)? {_IN_SITU}) {_CARCINOMA}",
        LCIS,
    ),
    (
        rf"(?:{_IN_SITU} )?lobular (?:intra ?epithelial |in situ )?neoplasia(?: in situ)?",
        Reported("b3", "lobular neoplasia"),
    ),
    (r"atypical lobular hyperplasia|alh", ALH),
    (rf"atypical {_DUCTAL} (?:epithelial )?hyperplasia|adh", ADH),
    (rf"atypical {_DUCTAL} (?:epithelial )?proliferation|aidep", Reported("b3", "AIDEP")),
    (r"flat epithelial atypia|fea", Reported("b3", "FEA")),
    (r"(?:intra ?ductal |intracystic )?papilloma(?:s|tosis)?", PAPILLOMA),
    (r"(?:intra ?ductal )?papillary (?:lesion|neoplasm)", Reported("b3", "papillary lesion")),
    (r"radial (?:scar|sclerosing lesion)s?|complex sclerosing lesions?|csl", RADIAL_SCAR),
    (rf"(?:borderline )?phylloi?des(?: {_TUMOUR})?", PHYLLODES),
    (r"cellular fibro ?epithelial lesion", Reported("b3", "cellular fibroepithelial lesion")),
    (r"mucoco?ele like lesion", Reported("b3", "mucocele-like lesion")),
    (r"uncertain malignant potential|epithelial atypia|atypical hyperplasia", B3),
    (r"b3 lesion", B3),
    (
        rf"{_DUCTAL} {_CARCINOMA}[,:]? {_IN_SITU}|{_IN_SITU} {_DUCTAL} {_CARCINOMA}"
        rf"|intra ?ductal (?:papillary )?{_CARCINOMA}|dcis",
        DCIS,
    ),
    (IN_SITU, DCIS),
    (
        rf"(?:micro ?)?(?:invasive|infiltrating|inv) {_KIND}(?:{_CARCINOMA}|{_TUMOUR}|malignancy)"
        rf"|{_KIND}{_CARCINOMA}(?: of|,)? (?:no special type|nst)|no special type {_CARCINOMA}"
        rf"|(?:mucinous|colloid|tubular|medullary|metaplastic|adenoid cystic) {_CARCINOMA}"
        r"|(?:micro ?)?invas(?:ive|ion)|idc|ilc|ibc",
        INVASIVE,
    ),
    (rf"{_KIND}{_CANCER}|malignan(?:t|cy)", MALIGNANT),
    (
        rf"benign(?: {_TUMOUR}|(?: intramammary)? lymph node)?|non ?malignant|non ?neoplastic"
        r"|pathological benign|(?:micro)?cysts?"
        r"|fibro ?adenoma(?:s|ta|toid)?|fibro ?cystic|fcc|udh|(?:sclerosing )?adenosis"
        r"|(?:tubular|lactating) adenoma|hamartoma|lipoma|fat necrosis|duct ectasia"
        r"|pseudo ?angiomatous stromal hyperplasia|pash|apocrine (?:metaplasia|change)"
        r"|columnar cell (?:changes?|hyperplasia)|ccc|lactational changes?|mastitis|abscess"
        r"|usual (?:type )?(?:ductal |epithelial )*hyperplasia|hyperplasia,? of usual type"
        r"|gyna?ecomastia|fibrosis|scar(?:ring)?",
        BENIGN,
    ),
    (r"(?:within )?normal(?: limits)?|unremarkable|no (?:significant )?abnormality|nad", NORMAL),
)

# Words that name no diagnosis, but do not let a milder one stand unless they are negated.
WARNINGS: tuple[tuple[str, Reported], ...] = (
    (r"atypia|atypical (?:cells|features)", B3),
    (r"tumou?r|neoplasia|neoplasm", MALIGNANT),
)

# What a report may affirm or deny without changing its diagnosis.
DETAILS = r"(?:micro ?)?calc(?:ification)?s?|necrosis|inflammation|hyperplasia"

# The next three are said of cancers. In a report that affirms none, something was misread.
_RECEPTOR = (
    r"(?:er|pg?r|her ?2(?: neu)?|ki ?67|(?:o?estrogen|progesterone|hormone) receptors?|e cadherin)"
)
_MARGINS = r"(?:margins?|(?:lymph )?nodes?)"
CANCER_RESULTS = (
    rf"{_RECEPTOR}(?:(?:/| and ){_RECEPTOR}){{0,3}}"
    r"(?:[ :(]*(?:pos(?:itive)?|neg(?:ative)?(?! for)|allred|score|\d++(?:/8|%)?|[-+])\)?){1,6}"
    rf"|{_MARGINS}[ :]+(?:are )?(?:negative|positive|clear|free)(?! for| of)"
    rf"|(?:negative|positive|clear) {_MARGINS}|triple negative|tnbc|luminal [ab]"
    r"|p?t(?:is|[1-4](?:[a-d]|mi)?)|c50(?:\.\d)?"
)
CANCER_DETAILS = (
    r"(?:lympho ?vascular|angio ?lymphatic|lymphatic|vascular|perineural)(?: space)? invasion|lvi"
    rf"|comedo ?necrosis|{_MARGINS}|{_RECEPTOR}"
)
CANCER_ADJECTIVES = (
    r"(?:low|intermediate|high)(?: to (?:intermediate|high))?(?: nuclear)? grade|hg|ig|lg|comedo"
    r"|(?:grade|gr|g):? ?(?:[1-3](?:/3)?|i{1,3})|[1-3]\+[1-3]\+[1-3]"
    r"|(?:well|moderately|poorly) differentiated"
    r"|(?:of )?no special type|nst"
)

# Words that qualify a finding, and may stand between it and a `no`.
ADJECTIVES = """
    any some only also focal focally multifocal extensive small large minor multiple single
    scattered patchy prominent marked mild moderate florid residual definite significant stromal
    epithelial ductal lobular component components focus foci lesion lesions change changes disease
    feature features type types subtype pattern patterns variant nuclear histologic histological
    provisional nottingham nos solid cribriform papillary micropapillary apocrine mucinous tubular
    classic classical pleomorphic mixed myxoid hyalinised hyalinized sclerotic sclerosed simple
    complex juvenile usual proliferative nonproliferative chronic acute granulomatous periductal
    reactive dense associated luminal coarse fibroepithelial
"""

# Words for the place and the specimen, and the like. They end whatever a `no` denies.
SETTING_PHRASES = (
    r"not otherwise specified|(?:previous |prior )?biopsy site|consistent with|in keeping with|h&e"
    r"|(?:background|adjacent|surrounding)(?: breast)?(?: tissue)?(?: is)? (?:normal|unremarkable)"
    r"|(?:block|slide|part|specimen|core) (?:[a-z]\d{0,2}|\d{1,2})|(?:[a-f]|\d{1,2})(?=[.:)] )"
    r"|\d{1,2}(?::\d\d)? ?o ?clock|icd o(?: 3)?|t ?04\d{3}|p1? ?\d{4,5}|x ?\d|[1-9] cores?"
    r"|\d{1,2}:[03]0|from (?:the )?nipple|(?:greatest|maximum) (?:dimension|extent)"
    r"|(?:at least )?(?:[1-9]\d{0,2}(?:\.\d+)?|0\.\d+) ?(?:mm|cm|g)"
)
SETTING = """
    a an the of in at on is are was were has there this these all both evidence shows show showing
    diagnosis final category code result report snomed left right l r lt rt bilateral upper lower
    inner outer quadrant uoq uiq loq liq central medial lateral retroareolar subareolar breast
    mammary tissue tissues parenchyma stroma epithelium duct ducts lobule lobules fat fatty adipose
    fibrofatty fibroadipose fibrous fibroglandular glandular core cores needle biopsy biopsies bx
    ncb cnb vab vacuum assisted ultrasound stereotactic guided excision specimen sample sections
    background adjacent size measuring fragment fragments material wall axilla axillary
"""
