"""What Chromium finds wrong with a report."""

import re

WIDE, NARROW = 1200, 380

# A figure is an SVG in an <img>, where its parts cannot be measured, so each is opened as a copy.
INSPECT = """async () => {
  const faults = [], room = document.documentElement.clientWidth;
  document.querySelectorAll("details").forEach(one => one.open = true);
  if (document.documentElement.scrollWidth > room) faults.push("the page scrolls sideways");
  if (document.scripts.length) faults.push("the page holds a script");
  const drawings = [];
  for (const image of document.images) {
    await image.decode();
    if (!image.alt) faults.push("an image has no description");
    if (image.getBoundingClientRect().right > room) faults.push(`too wide: ${image.alt}`);
    if (!image.src.startsWith("data:image/svg")) continue;
    const bytes = Uint8Array.from(atob(image.src.split(",")[1]), one => one.charCodeAt(0));
    drawings.push(new TextDecoder().decode(bytes));
  }
  return {faults, drawings};
}"""
CLIPPED_TEXT = """drawings => drawings.flatMap(drawing => {
  const svg = new DOMParser().parseFromString(drawing, "image/svg+xml").documentElement;
  document.body.replaceChildren(svg);
  const frame = svg.getBoundingClientRect(), slack = 3;
  return [...svg.querySelectorAll("text")].filter(text => {
    const box = text.getBoundingClientRect();
    return box.left < frame.left - slack || box.right > frame.right + slack
      || box.top < frame.top - slack || box.bottom > frame.bottom + slack;
  }).map(text => `clipped: ${text.textContent}`);
})"""


def faults_of(browser, path):
    from labelproof.report.drawing import PALETTE

    faults, page = [], browser.new_page()
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda one: one.url == path.as_uri() or faults.append(f"asks for {one.url}"))
    page.goto(path.as_uri())
    for width in WIDE, NARROW:
        page.set_viewport_size({"width": width, "height": 800})
        found = page.evaluate(INSPECT)
        faults += [f"{fault}, at {width} pixels" for fault in found["faults"]]
    page.close()

    blank = browser.new_page()
    faults += blank.evaluate(CLIPPED_TEXT, found["drawings"])
    blank.close()
    lines = set(re.findall(r"stroke: #(\w{6})", "".join(found["drawings"])))
    coloured = {f"#{one.upper()}" for one in lines if _spread(bytes.fromhex(one)) > 32}
    return faults + [f"{colour} is not in the palette" for colour in coloured - set(PALETTE)]


def _spread(channels):
    return max(channels) - min(channels)
