"""Scratch a photograph, and repair it. The files go to the folder that is named, or this one."""

import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_sample_image

folder = Path(sys.argv[1] if sys.argv[1:] else ".")
photograph = Image.fromarray(load_sample_image("china.jpg")[40:340, 20:420])
pen = ImageDraw.Draw(photograph)
pen.fontmode = "1"  # hard edges, so that every damaged pixel has the marker's colour
pen.line([(0, 60), (150, 140), (260, 150), (400, 260)], "magenta", 4)
pen.line([(190, 0), (160, 120), (200, 300)], "magenta", 3)
pen.text((20, 215), "Summer Palace, 1 June", "magenta", ImageFont.load_default(30))
pen.rectangle([(100, 160), (115, 175)], "magenta")
photograph.save(folder / "scratched.png")

command = "inpaint scratched.png --marker magenta -o mended.png --before-after before-after.png"
subprocess.run([sys.executable, "-m", "rankfill.cli", *command.split()], cwd=folder, check=True)
