"""Every picture is decoded and saved anew: one that a provider rejects would fail each later turn too."""

from io import BytesIO

from bot.documents.content import MEGABYTE, Picture, Unreadable

FORMATS = ["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF"]
MIN_SIDE = 32
MAX_SIDE = 2000
MAX_PIXELS = 80_000_000
MAX_PNG_BYTES = 2 * MEGABYTE


def picture(data: bytes, suffix: str) -> Picture:
    from PIL import Image, ImageOps, UnidentifiedImageError

    Image.MAX_IMAGE_PIXELS = None  # Checked below, once a JPEG has been told to decode at a smaller scale.
    try:
        image: Image.Image = Image.open(BytesIO(data), formats=FORMATS)
    except UnidentifiedImageError:
        if suffix in (".heic", ".heif"):
            raise Unreadable("it is a HEIC picture; send it as JPEG or PNG") from None
        raise Unreadable(
            "it is damaged, or is not a PNG, JPEG, GIF, WebP, BMP, TIFF or AVIF picture"
        ) from None
    is_photo = image.format in ("JPEG", "MPO")
    image.draft("RGB", (MAX_SIDE, MAX_SIDE))
    if image.width * image.height > MAX_PIXELS:
        raise Unreadable(f"it has more than {MAX_PIXELS // 1_000_000} million pixels")
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # 16 bits of grey, which would be clipped to white.
        image = image.convert("I").point(lambda level: level / 256)
    image = image.convert("RGBA")
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    # Some providers show transparency as black, which hides black text.
    canvas = Image.new("RGB", (max(image.width, MIN_SIDE), max(image.height, MIN_SIDE)), "white")
    canvas.paste(image, mask=image)
    if not is_photo:
        canvas.save(png := BytesIO(), "PNG")
        if png.tell() <= MAX_PNG_BYTES:
            return Picture("image/png", png.getvalue())
    canvas.save(jpeg := BytesIO(), "JPEG", quality=85)
    return Picture("image/jpeg", jpeg.getvalue())
