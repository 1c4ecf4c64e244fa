from hotpave.ir import Module
from hotpave.rewrite.cloning import Cloner

RESTRICT = """
declare void @llvm.experimental.noalias.scope.decl(metadata)
define i32 @f(ptr %p, ptr %q) {
entry:
  br label %body
body:
  call void @llvm.experimental.noalias.scope.decl(metadata !2)
  store i32 1, ptr %p, !alias.scope !2
  %x = load i32, ptr %q, !noalias !2
  ret i32 %x
}
!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = !{!1}
"""


def test_a_copied_restrict_promise_gets_scopes_of_its_own():
    function = Module.parse(RESTRICT).function("f")
    body, cloner = function.blocks[1], Cloner(function)
    copy = cloner.clone([body]).blocks[body]
    cloner.finish()
    assert function.module.problem() is None
    (_, store, _), (_, copied_store, copied_load) = body.body, copy.body
    assert (
        copied_store.metadata("alias.scope")
        == copied_load.metadata("noalias")
        != store.metadata("alias.scope")
    )
