import Sureloop.Semantics

def Sample.zero : Sureloop.Index := .const 0
