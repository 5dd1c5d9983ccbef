//! The names of the exception classes that the VM throws.

macro_rules! throwables {
    ($($constant:ident $name:literal)*) => {$(
        pub const $constant: &str = concat!("java/lang/", $name);
    )*};
}

throwables! {
    ABSTRACT_METHOD "AbstractMethodError"
    ARITHMETIC "ArithmeticException"
    ARRAY_INDEX_OUT_OF_BOUNDS "ArrayIndexOutOfBoundsException"
    ARRAY_STORE "ArrayStoreException"
    CLASS_CAST "ClassCastException"
    CLASS_CIRCULARITY "ClassCircularityError"
    CLASS_NOT_FOUND "ClassNotFoundException"
    CLONE_NOT_SUPPORTED "CloneNotSupportedException"
    ERROR "Error"
    EXCEPTION_IN_INITIALIZER "ExceptionInInitializerError"
    ILLEGAL_ACCESS "IllegalAccessException"
    ILLEGAL_ACCESS_ERROR "IllegalAccessError"
    ILLEGAL_ARGUMENT "IllegalArgumentException"
    ILLEGAL_MONITOR_STATE "IllegalMonitorStateException"
    ILLEGAL_STATE "IllegalStateException"
    ILLEGAL_THREAD_STATE "IllegalThreadStateException"
    INCOMPATIBLE_CLASS_CHANGE "IncompatibleClassChangeError"
    INDEX_OUT_OF_BOUNDS "IndexOutOfBoundsException"
    INSTANTIATION "InstantiationException"
    INSTANTIATION_ERROR "InstantiationError"
    INTERNAL "InternalError"
    INTERRUPTED "InterruptedException"
    LINKAGE "LinkageError"
    NEGATIVE_ARRAY_SIZE "NegativeArraySizeException"
    NO_CLASS_DEF_FOUND "NoClassDefFoundError"
    NO_SUCH_FIELD "NoSuchFieldError"
    NO_SUCH_METHOD "NoSuchMethodError"
    NULL_POINTER "NullPointerException"
    OUT_OF_MEMORY "OutOfMemoryError"
    STACK_OVERFLOW "StackOverflowError"
    STRING_INDEX_OUT_OF_BOUNDS "StringIndexOutOfBoundsException"
    UNSATISFIED_LINK "UnsatisfiedLinkError"
    UNSUPPORTED_OPERATION "UnsupportedOperationException"
}
