import Sureloop.Semantics

theorem nothing_is_safe (input : Sureloop.Input) : Sureloop.Stmt.skip.Safe input [] := trivial
