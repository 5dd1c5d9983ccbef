//! Compressed references, card marks and memory fences.

use davit_testkit::Program;

use crate::assert_golden;

#[test]
fn field_store_marks_its_card() {
    let code = "aload_0, aload_1, putfield Point.next LPoint;, return";
    assert_golden("barriers-field_store_marks_its_card", Program::new("(LPoint;LPoint;)V", code));
}

#[test]
fn null_store_marks_no_card() {
    let code = "aload_0, aconst_null, putfield Point.next LPoint;, return";
    assert_golden("barriers-null_store_marks_no_card", Program::new("(LPoint;)V", code));
}

#[test]
fn element_store_marks_the_card_of_its_slot() {
    let code = "aload_0, iload_1, aload_0, iconst_0, aaload, aastore, return";
    assert_golden("barriers-element_store_marks_the_card_of_its_slot", Program::new("([LPoint;I)V", code));
}

#[test]
fn copied_reference_is_not_compressed_again() {
    let code = "aload_0, getfield Point.next LPoint;, putstatic Point.escaped LPoint;, return";
    assert_golden("barriers-copied_reference_is_not_compressed_again", Program::new("(LPoint;)V", code));
}

#[test]
fn volatile_load_acquires() {
    let code = "aload_0, getfield Point.shared LPoint;, areturn";
    assert_golden("barriers-volatile_load_acquires", Program::new("(LPoint;)LPoint;", code));
}

#[test]
fn volatile_store_is_an_exchange() {
    let code = "aload_0, aload_1, putfield Point.shared LPoint;, return";
    assert_golden("barriers-volatile_store_is_an_exchange", Program::new("(LPoint;LPoint;)V", code));
}

#[test]
fn final_field_is_published_by_a_store_fence() {
    let code = "aload_0, aload_1, putfield Point.origin LPoint;, return";
    assert_golden("barriers-final_field_is_published_by_a_store_fence", Program::new("(LPoint;LPoint;)V", code));
}

#[test]
fn release_store() {
    let code = "aload_0, aload_1, lload_2, aload_1
                invokevirtual jdk/internal/misc/Unsafe.putReferenceRelease (Ljava/lang/Object;JLjava/lang/Object;)V
                return";
    assert_golden("barriers-release_store", Program::new("(Ljdk/internal/misc/Unsafe;LPoint;J)V", code));
}

#[test]
fn exchange_of_a_reference() {
    let code = "aload_0, aload_1, lload_2, aload_1
                invokevirtual jdk/internal/misc/Unsafe.getAndSetReference \
                    (Ljava/lang/Object;JLjava/lang/Object;)Ljava/lang/Object;
                areturn";
    assert_golden(
        "barriers-exchange_of_a_reference",
        Program::new("(Ljdk/internal/misc/Unsafe;LPoint;J)Ljava/lang/Object;", code),
    );
}

#[test]
fn compare_and_swap_of_a_reference() {
    let code = "aload_0, aload_1, lload_2, aconst_null, aload_1
                invokevirtual jdk/internal/misc/Unsafe.compareAndSetReference \
                    (Ljava/lang/Object;JLjava/lang/Object;Ljava/lang/Object;)Z
                ireturn";
    assert_golden(
        "barriers-compare_and_swap_of_a_reference",
        Program::new("(Ljdk/internal/misc/Unsafe;LPoint;J)Z", code),
    );
}

#[test]
fn atomic_add_marks_no_card() {
    let code = "aload_0, aload_1, lload_2, iconst_1
                invokevirtual jdk/internal/misc/Unsafe.getAndAddInt (Ljava/lang/Object;JI)I, ireturn";
    assert_golden("barriers-atomic_add_marks_no_card", Program::new("(Ljdk/internal/misc/Unsafe;LPoint;J)I", code));
}

#[test]
fn full_fence() {
    let code = "aload_0, invokevirtual jdk/internal/misc/Unsafe.fullFence ()V, return";
    assert_golden("barriers-full_fence", Program::new("(Ljdk/internal/misc/Unsafe;)V", code));
}

#[test]
fn bulk_copy_of_references() {
    let code = "aload_0, invokespecial java/lang/Object.clone ()Ljava/lang/Object;, areturn";
    assert_golden("barriers-bulk_copy_of_references", Program::new("([LPoint;)Ljava/lang/Object;", code));
}

#[test]
fn monitor_is_ordered_by_its_compare_and_swap() {
    let code = "aload_0, monitorenter, aload_0, monitorexit, return";
    assert_golden("barriers-monitor_is_ordered_by_its_compare_and_swap", Program::new("(LPoint;)V", code));
}
