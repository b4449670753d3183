"""Joins the loops of whole-array statements, so that their temporaries shrink or vanish."""
