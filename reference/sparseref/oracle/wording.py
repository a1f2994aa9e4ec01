"""How a verdict writes its figures and sentences."""

MOST_DIGITS = 17  # enough to tell any two float64 numbers apart


def apart(first: float, second: float, digits: int = 2, style: str = "g") -> tuple[str, str]:
    """Two numbers with at least so many digits, and with as many more as it takes to show that they differ."""
    while True:
        spec = f".{digits - 1}e" if style == "e" else f".{digits}g"
        shown = format(first, spec), format(second, spec)
        if shown[0] != shown[1] or first == second or digits >= MOST_DIGITS:
            return shown
        digits += 1


def percent(share: float) -> str:
    """A share that is only float64's rounding shows as 0%."""
    if share < 0.995:
        return f"{100 * round(float(share), 14):.2g}%"
    if share < 1e4:
        return f"{100 * share:,.0f}%"
    return f"{100 * share:.1e}%"


def sentence(text: str) -> str:
    """With a full stop, and with a capital unless it begins with a symbol such as b, or with a name from code."""
    first_word = text.partition(" ")[0]
    if first_word.isalpha() and len(first_word) > 1:
        text = text[0].upper() + text[1:]
    return text if text.endswith(".") else f"{text}."
