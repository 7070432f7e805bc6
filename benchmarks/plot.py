"""The peers' times as a bar chart."""

_LEFT, _WIDTH, _ROW = 230, 420, 24


def bars(seconds):
    scale, parts, y = _WIDTH / max(seconds.values()), [], 0
    for work in dict.fromkeys(work for work, _ in seconds):
        y += _ROW + 6
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{work}</text>')
        for tool, value in ((tool, value) for (each, tool), value in seconds.items() if each == work):
            y += _ROW
            colour = "#1f6feb" if tool.startswith("addonctl") else "#9aa4af"
            parts += [
                f'<text x="{_LEFT - 8}" y="{y}" text-anchor="end">{tool}</text>',
                f'<rect x="{_LEFT}" y="{y - 14}" width="{value * scale:.1f}" height="18" fill="{colour}"/>',
                f'<text x="{_LEFT + value * scale + 6:.1f}" y="{y}">{value:.2f} s</text>',
            ]
    size = f'width="{_LEFT + _WIDTH + 70}" height="{y + 20}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
