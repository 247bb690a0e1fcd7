"""What kind of image a header describes: a projection, a spectral image, a scan with contrast."""

import re
from enum import IntEnum

from neurovasc.io.dicom.attributes import Attributes, seconds_since

_NOT_A_SLICE = re.compile(r"\b(LOCALIZER|SCOUT|TOPOGRAM|SCREEN SAVE|DOSE_INFO)\b")
# The standard's and the makers' terms for an image type, and for an enhanced file's technique.
_PROJECTED = re.compile(
    r"(?<![A-Z])(MIP|MIN_?IP|MAX_IP|VRT|MAXIMUM|MINIMUM|STD_DEVIATION|SUBTRACTION"
    r"|VOLUME_RENDER|SURFACE_RENDER|PROJECTION IMAGE)"
)
# In free text these count only on a derived image: source images may be named after their use.
_COMPUTED = re.compile(
    r"(?<![A-Z])(MIP|MINIP|VRT|R?CB[FV]|MTT|TTP|TTD|TMAX|SUBTRACTION|IODINE|INTENSITY PROJ)"
)
_MATERIAL = re.compile(r"MAT_(SPECIFIC|FRACTIONAL|VALUE_BASED|MODIFIED)|EFF_ATOMIC|ELECTRON_DENS")

_SPECTRAL_KINDS = {
    "virtual non-contrast": re.compile(
        r"mat removed|(?<![a-z])vnc(?![a-z])|virt\w*\W*(non|unenh|nativ|nc\b)"
        r"|\bvue\b(?! ?(ax|cor|sag|d[e'u]|os))"  # GE's name for it, and French for a view
    ),
    "material-decomposed": re.compile(
        r"vnca|(?<![a-z])iod(ine)?\b|water ?\(|z.?eff|eff\w*.?z\b|electron.?dens|ca(lcium)?.?supp"
        r"|pure.?(lumen|calc)|bone.?remov|gsi md"
    ),
    "monoenergetic": re.compile(
        r"(?<![a-z])(vmi|kev|monoe|mono.?(energ|chrom)\w*|gsi mono)(?![a-z])|\bmono(\+| ?\d\d)"
    ),
}

# The agent is free text, in which people and anonymisers also write that there was none.
_NOTHING_SAID = re.compile(r"\W*(unknown|removed|anon\w*|deidentified)?\W*")
_NO_AGENT = re.compile(
    r"\W*(0+([.,]0+)? ?(ml|cc)?|n|n/?a|c-|-c|oral( only| route)?)\W*"
    r"|(no|non|none|not|nil|null|false|wo|w/o|without|plain|unenhanced|non.?(contrast|enh)\w*"
    r"|nativ\w*|nein|keine?s?|ohne|geen|blanco|sans|aucun|sin|sem|senza)\b(?!.?ionic).*"
)
_AGENT_TEXTS = ("ContrastBolusAgent", "ContrastBolusIngredient", "ContrastBolusRoute")
_AGENT_CODES = ("ContrastBolusAgentSequence", "ContrastBolusAdministrationRouteSequence")
_AMOUNTS = (
    "ContrastBolusVolume",
    "ContrastBolusTotalDose",
    "ContrastFlowRate",
    "ContrastFlowDuration",
)

_AGENT_WORD = r"(iv ?)?(con|cont\w*|kontr\w*|km|ce|c|iv|enh\w*|inj\w*)\b"
_NAMED_PLAIN = re.compile(
    rf"\b(non?|un|not)\W*{_AGENT_WORD}|\b(pre|sin|sem|vor)(\W*{_AGENT_WORD}|\b(?!\W*op))"
    rf"|\b(without|w/?o|w o|ohne|sans|senza|zonder)(\W*{_AGENT_WORD}|\b)"
    r"|\b(nativ\w*|plain|blanco|nc|ncct|nect)\b|\bc-(?!\w)|(?<!\w)-c\b"
)
_NAMED_ENHANCED = re.compile(
    r"angio|contrast|kontrast|omnipaque|visipaque|isovue|ultravist|iomeron|optiray|iohexol"
    r"|\b(cta|ctv|ce|cect|km|mdc|iv|con|cont|enh\w*|inj\w*|bolus|art|arteri\w*|ven[oö]\w*|delay\w*)\b"
    rf"|\bpost ?{_AGENT_WORD}|\+ ?c\b|\bc ?\+|(cc|ml)\W*s(ec)?\b"
    r"|\bpost\b(?!\W*(fos|f\b|op|proc|mort|trau|fall|surg|tpa|evt|lys|thromb))"
    r"|\b(w|with)\b(?!\W*(\d|bone|i?mar|o-?mar|mpr|recon|reform|thin|tilt))"
)


class Contrast(IntEnum):
    """What the attributes of an image say of contrast."""

    NONE = 0
    #: An agent, but an amount of 0 or an injection yet to come. Some scanners write so of both.
    LEFT_OVER = 1
    RECORDED = 2


def flaw_of(tags: Attributes) -> str | None:
    """Why the image cannot be a slice of a CT scan in Hounsfield units, if so."""
    kind = tags.text("FrameType", "ImageType").upper()
    modality, unit = tags.text("Modality").upper(), tags.text("RescaleType").upper()
    if _NOT_A_SLICE.search(kind):
        return "a scout or a report"
    if modality not in ("CT", ""):
        known = modality in ("MR", "PT", "NM", "US", "XA", "CR", "DX", "SEG")
        return f"{modality}, not CT" if known else "not CT"
    palette = tags.text("PhotometricInterpretation").startswith("PAL")
    if palette or (tags.number("SamplesPerPixel") or 1) > 1:
        return "a colour picture, such as a perfusion map"
    if (tags.number("BitsStored") or 16) <= 8:
        return "an 8-bit export"
    if _MATERIAL.search(kind) or (unit == "HU_MOD" and "MAT_REMOVED" not in kind):
        return "a spectral material image, whose values are modified or are no HU"
    # Converters write US, for unspecified, on true HU.
    if not re.search(r"^(|US|NONE|NORMALIZED|UNSPECIFIED|UNKNOWN)$|HU|H\.U|HOUN", unit):
        return "a map in another unit than HU, such as a perfusion map"
    if _is_computed(tags, kind):
        return "a projection, a subtraction or a perfusion map"
    if (tags.number("NumberOfFrames") or 1) > 1 and "PerFrameFunctionalGroupsSequence" not in tags:
        return "a multi-frame file without slice positions"
    return None


def _is_computed(tags: Attributes, kind: str) -> bool:
    if _PROJECTED.search(f"{kind} {tags.text('VolumeBasedCalculationTechnique').upper()}"):
        return True
    if not kind.startswith("DERIVED"):
        return False
    codes = [code.text("CodeMeaning") for code in tags.items("DerivationCodeSequence")]
    words = [kind, tags.text("SeriesDescription"), tags.text("DerivationDescription"), *codes]
    return bool(_COMPUTED.search(" ".join(words).upper()))


def voltage_of(tags: Attributes) -> float | None:
    """The tube voltage in kV. Multi-energy files keep it in a sequence, with one item a beam."""
    beams = {
        beam.number("KVP")
        for acquisition in tags.items("MultienergyCTAcquisitionSequence")
        for beam in acquisition.items("CTXRayDetailsSequence")
    }
    return tags.number("KVP") or (beams.pop() if len(beams) == 1 else None)


def spectral_kind(tags: Attributes) -> str | None:
    """What kind of spectral image it is; None for conventional CT."""
    kind, name = tags.text("FrameType", "ImageType"), tags.text("SeriesDescription")
    holders = [*tags.items("MultienergyCTCharacteristicsSequence"), tags]
    energy = next(filter(None, (h.number("MonoenergeticEnergyEquivalent") for h in holders)), None)
    # Comments are free text, so only an energy in them counts.
    energy = energy or _named_energy(tags.text("ImageComments"))
    found = name_spectral_kind(f"{kind} {name}", energy)
    if not found and (tags.text("MultienergyCTAcquisition") == "YES"):
        return None if "conventional" in name.lower() else "multi-energy"
    return found


def name_spectral_kind(words: str, energy: float | None = None) -> str | None:
    """The kind, from an image's type and description. Older scanners say it nowhere else."""
    words = words.lower().replace("_", " ")
    kind = next((name for name, sign in _SPECTRAL_KINDS.items() if sign.search(words)), None)
    energy = energy or _named_energy(words)
    return f"{energy:g} keV" if energy and kind in (None, "monoenergetic") else kind


def _named_energy(words: str) -> float | None:
    found = re.search(r"(?<![\d.])(\d{2,3}(\.\d)?)[ _]?kev", words.lower())
    return float(found[1]) if found else None


def contrast_of(tags: Attributes) -> Contrast:
    """Weigh all attributes of the contrast modules, in a classic or an enhanced file."""
    if given := tags.text("ContrastBolusAgentAdministered"):
        return Contrast.RECORDED if given == "YES" else Contrast.NONE
    codes = [code for keyword in _AGENT_CODES for code in tags.items(keyword)]
    texts = [*map(tags.text, _AGENT_TEXTS), *(c.text("CodeMeaning", "CodeValue") for c in codes)]
    said = [text.lower() for text in texts if not _NOTHING_SAID.fullmatch(text.lower())]
    amounts = [tags.number(keyword) for keyword in _AMOUNTS]
    # Anonymisers set times to midnight.
    injected = tags.clock("ContrastBolusStartTime", "ContrastBolusStopTime") or None
    # The agent comes first, and its "none" outweighs the route of a protocol.
    named = not _NO_AGENT.fullmatch(said[0]) if said else injected is not None
    if not named and not any(amounts):
        return Contrast.NONE
    too_early = injected and seconds_since(tags.clock("AcquisitionTime") or None, injected) < 0
    none_given = amounts[0] == 0 and not any(amounts)
    return Contrast.LEFT_OVER if too_early or none_given else Contrast.RECORDED


def contrast_in_name(description: str) -> bool | None:
    """Whether a series' name says with contrast or without; None if it says neither, or both."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z]{2})(?=\d)|_", " ", description).lower()
    rest, plain = _NAMED_PLAIN.subn(" ", re.sub(r"\bwwo\b", "w wo", words))
    enhanced = bool(_NAMED_ENHANCED.search(rest))
    return None if enhanced == bool(plain) else enhanced
