"""Turn HTML into Markdown with absolute links: `python page.py URL < html`.

It is a program of its own, so that a hostile page can cost the worker neither memory nor time.
"""

import re
import resource
import sys

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

MAX_MEMORY_BYTES = 256 << 20
MAX_CPU_S = 20
MAX_CHARS = 2_000_000


def readable(html: str, url: str) -> str:
    options = ConversionOptions(
        base_url=url,
        skip_images=True,
        compact_tables=True,
        extract_metadata=False,
        preprocessing=PreprocessingOptions(remove_forms=False),  # Some sites wrap the whole page in one.
    )
    # Links within the page lead nowhere new, and would echo a URL that the model wrote.
    own_link = rf'\[([^\[\]]*)\]\(<?{re.escape(url)}(?:#[^\s)]*)?>?(?: "[^"\n]*")?\)'
    return re.sub(own_link, r"\1", convert(html, options).content or "")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_S, MAX_CPU_S))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    sys.stdout.buffer.write(readable(sys.stdin.buffer.read().decode(), sys.argv[1])[:MAX_CHARS].encode())
