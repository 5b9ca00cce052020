"""The drawings: `course.draw(2, "unrolled")` runs `unrolled()` of nb02.py."""
