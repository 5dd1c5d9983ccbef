/* What classes, fields, methods and modules are said to be, and the events of compiled code. */
#include "agent.h"

#include <jvmticmlr.h>

static volatile int is_compiled;
static jmethodID remembered;

static const char *or_none(const char *text) {
    return text ? text : "none";
}

static unsigned sum_of(const unsigned char *bytes, int count) {
    unsigned sum = 0;
    for (int i = 0; i < count; i++) sum = sum * 31 + bytes[i];
    return sum;
}

static void show_method(jmethodID method) {
    char *name, *descriptor, *generic;
    jint modifiers, locals = 0, arguments = 0, count = 0;
    jlocation first = 0, last = 0;
    jboolean is_synthetic;
    jvmtiLineNumberEntry *lines;
    unsigned char *bytes;
    DO(GetMethodName, method, &name, &descriptor, &generic);
    DO(GetMethodModifiers, method, &modifiers);
    DO(IsMethodSynthetic, method, &is_synthetic);
    SAY("  %s%s, generic %s, %#x, synthetic %d", name, descriptor, or_none(generic), modifiers, is_synthetic);
    jvmtiError error = TRY(GetMaxLocals, method, &locals) | TRY(GetArgumentsSize, method, &arguments) |
                       TRY(GetMethodLocation, method, &first, &last) | TRY(GetBytecodes, method, &count, &bytes);
    SAY("    error %d, %d locals, %d slots, from %ld to %ld, code %#x", error, locals, arguments, (long)first,
        (long)last, sum_of(bytes, count));
    error = TRY(GetLineNumberTable, method, &count, &lines);
    SAY("    lines: error %d, the last %d", error, error ? 0 : lines[count - 1].line_number);
}

NATIVE(void, Classes_show, jclass class) {
    char *name, *generic, *source = NULL, *descriptor;
    jint status, modifiers, count, major = 0, minor;
    jboolean is_interface, is_array;
    jfieldID *fields;
    jmethodID *methods;
    jclass *interfaces;
    jobject loader;
    DO(GetClassSignature, class, &name, &generic);
    DO(GetClassStatus, class, &status);
    DO(GetClassModifiers, class, &modifiers);
    DO(IsInterface, class, &is_interface);
    DO(IsArrayClass, class, &is_array);
    DO(GetClassLoader, class, &loader);
    /* Only newer HotSpots give an array the `ACC_SUPER` of its elements. */
    if (is_array) modifiers &= ~0x20;
    SAY("%s, generic %s, status %d, %#x, %d %d %d", name, or_none(generic), status, modifiers, is_interface, is_array,
        loader != NULL);
    jvmtiError error = TRY(GetSourceFileName, class, &source) | TRY(GetClassVersionNumbers, class, &minor, &major);
    SAY("  error %d, %s, version %d", error, or_none(source), major);
    if ((error = TRY(GetClassFields, class, &count, &fields))) {
        SAY("  members: error %d", error);
        return;
    }
    for (int i = 0; i < count; i++) {
        DO(GetFieldName, class, fields[i], &name, &descriptor, &generic);
        DO(GetFieldModifiers, class, fields[i], &modifiers);
        /* HotSpot 17 lets a flag of its own through. */
        SAY("  %s %s, generic %s, %#x", name, descriptor, or_none(generic), modifiers & ~0x800);
    }
    DO(GetClassMethods, class, &count, &methods);
    for (int i = 0; i < count; i++) show_method(methods[i]);
    DO(GetImplementedInterfaces, class, &count, &interfaces);
    for (int i = 0; i < count; i++) SAY("  implements %s", class_name(interfaces[i]));
}

static int count_among(JNIEnv *jni, jobject wanted, jobject *all, int count) {
    int found = 0;
    for (int i = 0; i < count; i++) found += JNI(IsSameObject, all[i], wanted);
    return found;
}

NATIVE(void, Classes_find, jclass class, jobject loader, jobject module) {
    jobject *all, base;
    jint count;
    char *name;
    DO(GetLoadedClasses, &count, &all);
    SAY("loaded: %d", count_among(jni, class, all, count));
    DO(GetClassLoaderClasses, loader, &count, &all);
    SAY("by its loader: %d", count_among(jni, class, all, count));
    DO(GetClassLoaderClasses, NULL, &count, &all);
    SAY("by the bootstrap loader: %d", count_among(jni, class, all, count));
    DO(GetNamedModule, NULL, "java/lang", &base);
    DO(GetAllModules, &count, &all);
    SAY("modules: %d %d", count_among(jni, base, all, count), count_among(jni, module, all, count));
    SAY("opens: %d, no such package: %d", TRY(AddModuleOpens, base, "java.lang", module),
        TRY(AddModuleExports, base, "no.such", module));
    SAY("no class: %d, no method: %d", TRY(GetClassSignature, loader, &name, NULL), TRY(GetMethodName, NULL, &name, 0, 0));
}

NATIVE(void, Classes_remember, jclass class) {
    remembered = JNI(GetMethodID, class, "<init>", "()V");
}

NATIVE(jint, Classes_askForRemembered) {
    char *name;
    return TRY(GetMethodName, remembered, &name, NULL, NULL);
}

static void JNICALL compiled(jvmtiEnv *env, jmethodID method, jint size, const void *code, jint length,
                             const jvmtiAddrLocationMap *map, const void *details) {
    const jvmtiCompiledMethodLoadInlineRecord *record = details;
    char *name;
    if (TRY(GetMethodName, method, &name, NULL, NULL) || strcmp(name, "hot") != 0 || record->numpcs == 0) return;
    PCStackInfo *place = &record->pcinfo[0];
    int is_within = (char *)place->pc >= (char *)code && (char *)place->pc <= (char *)code + size;
    is_compiled |= is_within && place->methods[place->numstackframes - 1] == method;
}

NATIVE(jboolean, Classes_isCompiled) {
    return is_compiled;
}

NATIVE(jboolean, Classes_isToldAgain) {
    is_compiled = 0;
    DO(GenerateEvents, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    return is_compiled;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    start(vm,
          (jvmtiCapabilities){.can_get_bytecodes = 1, .can_get_line_numbers = 1, .can_get_source_file_name = 1,
                              .can_get_synthetic_attribute = 1, .can_maintain_original_method_order = 1,
                              .can_generate_compiled_method_load_events = 1},
          (jvmtiEventCallbacks){.CompiledMethodLoad = compiled});
    ENABLE(COMPILED_METHOD_LOAD, NULL);
    return 0;
}
