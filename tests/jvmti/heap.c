/* Tags, walks of the heap, and the events of allocation and collection. */
#include "agent.h"

static volatile jlong freed_sum;
static int starts, finishes, samples, reflected, exhaustions;
static char lines[64][80];
static int line_count;

#define NOTE(...) snprintf(lines[line_count++ % 64], sizeof *lines, __VA_ARGS__)

/* The order of a walk is the VM's affair. */
static void show_notes(void) {
    qsort(lines, line_count, sizeof *lines, (int (*)(const void *, const void *))strcmp);
    for (int i = 0; i < line_count; i++) SAY("%s", lines[i]);
    line_count = 0;
}

NATIVE(void, Heap_tag, jobject object, jlong tag) {
    DO(SetTag, object, tag);
}

NATIVE(jlong, Heap_tagOf, jobject object) {
    jlong tag;
    DO(GetTag, object, &tag);
    return tag;
}

NATIVE(jobject, Heap_withTag, jlong tag) {
    jobject *objects;
    jint count;
    DO(GetObjectsWithTags, 1, &tag, &count, &objects, NULL);
    return count == 1 ? objects[0] : NULL;
}

static jint JNICALL on_reference(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info, jlong class_tag,
                                 jlong holder_class_tag, jlong size, jlong *tag, jlong *holder_tag, jint length,
                                 void *data) {
    if (kind == JVMTI_HEAP_REFERENCE_STACK_LOCAL) {
        NOTE("%ld is in local %d at depth %d", (long)*tag, info->stack_local.slot, info->stack_local.depth);
    } else if (holder_tag && *holder_tag && kind != JVMTI_HEAP_REFERENCE_CONSTANT_POOL) {
        NOTE("%ld to %ld: kind %d, index %d, length %d", (long)*holder_tag, (long)*tag, kind,
             info ? info->field.index : -1, length);
    }
    return JVMTI_VISIT_OBJECTS;
}

static jint JNICALL on_field(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info, jlong class_tag, jlong *tag,
                             jvalue value, jvmtiPrimitiveType type, void *data) {
    if (class_tag || kind == JVMTI_HEAP_REFERENCE_STATIC_FIELD) {
        NOTE("%ld has %c %d at %d", (long)*tag, type, value.i, info->field.index);
    }
    return 0;
}

static jint JNICALL on_array(jlong class_tag, jlong size, jlong *tag, jint count, jvmtiPrimitiveType type,
                             const void *elements, void *data) {
    NOTE("%ld has %d of %c, the last %d", (long)*tag, count, type, ((const jint *)elements)[count - 1]);
    return 0;
}

static jint JNICALL on_string(jlong class_tag, jlong size, jlong *tag, const jchar *units, jint count, void *data) {
    NOTE("%ld has %d characters, the first %c", (long)*tag, count, units[0]);
    return 0;
}

NATIVE(void, Heap_follow) {
    jvmtiHeapCallbacks callbacks = {NULL, on_reference, on_field, on_array, on_string, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    DO(FollowReferences, JVMTI_HEAP_FILTER_UNTAGGED, NULL, NULL, &callbacks, NULL);
    show_notes();
}

static jint JNICALL retag(jlong class_tag, jlong size, jlong *tag, jint length, void *count) {
    ++*(int *)count;
    *tag += 100;
    return 0;
}

static jvmtiIterationControl JNICALL count_one(jlong class_tag, jlong size, jlong *tag, void *count) {
    ++*(int *)count;
    return JVMTI_ITERATION_CONTINUE;
}

NATIVE(void, Heap_iterate, jclass class) {
    int exact = 0, with_subclasses = 0;
    DO(IterateThroughHeap, 0, class, &(jvmtiHeapCallbacks){.heap_iteration_callback = retag}, &exact);
    DO(IterateOverInstancesOfClass, class, JVMTI_HEAP_OBJECT_EITHER, count_one, &with_subclasses);
    SAY("instances: %d, with subclasses: %d", exact, with_subclasses);
}

static void JNICALL freed(jvmtiEnv *env, jlong tag) {
    if (tag > 1000) __atomic_fetch_add(&freed_sum, tag, __ATOMIC_SEQ_CST);
}

NATIVE(jlong, Heap_freedSum) {
    return freed_sum;
}

static void JNICALL collection_starts(jvmtiEnv *env) {
    starts++;
}

static void JNICALL collection_finishes(jvmtiEnv *env) {
    finishes++;
}

static void JNICALL sampled(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object, jclass class, jlong size) {
    jmethodID method;
    jlocation location;
    if (TRY(GetFrameLocation, thread, 0, &method, &location) == JVMTI_ERROR_NONE) {
        samples += size == 1024 && strcmp(method_name(method), "allocate") == 0;
    }
}

static void JNICALL made(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object, jclass class, jlong size) {
    reflected += strcmp(class_name(class), "[LHeap$Node;") == 0;
}

static void JNICALL exhausted(jvmtiEnv *env, JNIEnv *jni, jint flags, const void *reserved, const char *description) {
    if (!exhaustions++) SAY("exhausted: %d, %s", flags, description);
}

NATIVE(void, Heap_sample, jint interval) {
    DO(SetHeapSamplingInterval, interval);
    ENABLE(SAMPLED_OBJECT_ALLOC, NULL);
    ENABLE(VM_OBJECT_ALLOC, NULL);
}

NATIVE(jint, Heap_conclude) {
    int before = starts;
    DO(ForceGarbageCollection);
    SAY("has collected: %d, in pairs: %d; made by the VM: %d", starts > before, starts == finishes, reflected);
    return samples;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    start(vm,
          (jvmtiCapabilities){.can_tag_objects = 1, .can_generate_object_free_events = 1,
                              .can_generate_garbage_collection_events = 1, .can_generate_sampled_object_alloc_events = 1,
                              .can_generate_vm_object_alloc_events = 1, .can_generate_resource_exhaustion_heap_events = 1},
          (jvmtiEventCallbacks){.ObjectFree = freed, .GarbageCollectionStart = collection_starts,
                                .GarbageCollectionFinish = collection_finishes, .SampledObjectAlloc = sampled,
                                .VMObjectAlloc = made, .ResourceExhausted = exhausted});
    ENABLE(OBJECT_FREE, NULL);
    ENABLE(GARBAGE_COLLECTION_START, NULL);
    ENABLE(GARBAGE_COLLECTION_FINISH, NULL);
    ENABLE(RESOURCE_EXHAUSTED, NULL);
    return 0;
}
