"""What a reader sees of a report in the browser."""

import base64
import re

PHONE = {"width": 390, "height": 800}


def cells(page, table, column):
    return page.locator(f"#{table} tbody tr:visible td:nth-child({column})").all_inner_texts()


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def marked(page):
    """The words that a search has highlighted."""
    return page.evaluate("[...CSS.highlights.get('found')].map(String)")


def smallest_plot_text(page):
    """In pixels, as the plots are scaled on the page."""
    page.wait_for_function(
        "() => [...document.querySelectorAll('source')].every(each => each.nextSibling.currentSrc === each.srcset)"
    )
    sizes = []
    for address, width in page.evaluate("[...document.images].map(image => [image.currentSrc, image.width])"):
        drawing = base64.b64decode(address.partition(",")[2]).decode()
        scale = width / float(re.search(r'viewBox="0 0 ([\d.]+)', drawing)[1])
        sizes += [scale * float(size) for size in re.findall(r"font(?:-size)?: ([\d.]+)px", drawing)]
    return min(sizes)
