-- The tests repeat this module's action on other texts.
theorem trial : 1 < 2 := by decide
