"""What the charts share. They have no background, and colours that show on white and on black."""

GREY, BLUE, AMBER, GREEN = "#768390", "#2f81f7", "#c77c02", "#2da44e"
CHARACTER_WIDTH = 6.6


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}"{attributes}>{content}</text>'


def line(x1: float, y1: float, x2: float, y2: float, opacity: float) -> str:
    return f'<path d="M{x1:.1f} {y1}L{x2:.1f} {y2}" stroke="{GREY}" stroke-opacity="{opacity}"/>'


def document(width: int, height: int, title: str, parts: list[str]) -> str:
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="13" fill="{GREY}">'
    )
    return "\n".join([start, f"<title>{title}</title>", *parts, "</svg>\n"])
