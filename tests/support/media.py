"""Large content that does not compress."""

import base64
import random


def picture(number, megabytes):
    noise = random.Random(number).randbytes(int(megabytes * 750_000))
    return "data:image/png;base64," + base64.b64encode(noise).decode()


def photo_message(number, megabytes):
    image = {"type": "input_image", "image_url": picture(number, megabytes), "detail": "auto"}
    return [{"role": "user", "content": [image]}]
