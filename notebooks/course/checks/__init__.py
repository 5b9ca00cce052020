"""The checks of the exercises: `course.check("2.1", f)` runs `exercise_1(f)` of nb02.py."""
