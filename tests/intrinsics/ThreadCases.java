/** The current thread, its state, and the clocks. */
final class ThreadCases {
  private static final String THREAD = "java/lang/Thread";
  private static final Thread MAIN = Thread.currentThread();

  /** The clock's reading before the call that is being judged. */
  private static long earlier;

  private ThreadCases() {}

  static void register() {
    Case.of(THREAD, "currentThread|currentCarrierThread", in -> Inputs.of())
        .sampled(1, 0)
        .judgedBy((arguments, thread) -> thread == MAIN);
    Case.of(THREAD, "setCurrentThread", in -> Inputs.of(MAIN, MAIN))
        .sampled(1, 1)
        .judgedBy((arguments, nothing) -> Thread.currentThread() == MAIN);
    Case.of(THREAD, "onSpinWait", in -> Inputs.of()).sampled(1, 0);
    Case.of(THREAD, "setScopedValueCache", in -> Inputs.of((Object) cache(in)))
        .sampled(8, 2)
        .judgedBy((arguments, nothing) -> Internals.call(Thread.class, null, "scopedValueCache") == arguments[0]);
    Case.of(THREAD, "scopedValueCache", ThreadCases::withNewCache).sampled(8, 0);
    Case.of(THREAD, "ensureMaterializedForStackWalk", in -> Inputs.of((Object) cache(in))).sampled(2, 1);
    Case.of("java/lang/VirtualThread", "notifyJvmti(Mount|Unmount|HideFrames|DisableSuspend)", ThreadCases::notice)
        .sampled(1, 1);
    Case.of("java/lang/VirtualThread", "notifyJvmti(Start|End)", in -> Inputs.of(Internals.allocate(in.target.holder())))
        .sampled(1, 1);
    Case.of("jdk/internal/vm/Continuation", "pin", in -> Inputs.of())
        .sampled(1, 0)
        .judgedBy((arguments, nothing) -> Internals.call(continuationClass(), null, "unpin") == null);
    Case.of("jdk/internal/vm/Continuation", "unpin", ThreadCases::pinned).sampled(1, 0);
    Case.of("java/lang/System", "nanoTime", in -> startClock("nanoTime"))
        .sampled(4, 0)
        .judgedBy((arguments, time) -> isInOrder("nanoTime", (long) time));
    Case.of("java/lang/System", "currentTimeMillis", in -> startClock("currentTimeMillis"))
        .sampled(4, 0)
        .judgedBy((arguments, time) -> isInOrder("currentTimeMillis", (long) time));
  }

  private static Object[] cache(Inputs in) {
    return in.oneIn(3) ? null : new Object[2 + in.below(8)];
  }

  private static Object[] withNewCache(Inputs in) throws ReflectiveOperationException {
    Internals.call(Thread.class, null, "setScopedValueCache", (Object) cache(in));
    return Inputs.of();
  }

  private static Class<?> continuationClass() throws ReflectiveOperationException {
    return Class.forName("jdk.internal.vm.Continuation");
  }

  private static Object[] pinned(Inputs in) throws ReflectiveOperationException {
    Internals.call(continuationClass(), null, "pin");
    return Inputs.of();
  }

  /** With no debugger, a notice that the thread is not in transition changes nothing. */
  private static Object[] notice(Inputs in) throws ReflectiveOperationException {
    return in.target.isStatic() ? Inputs.of(false) : Inputs.of(Internals.allocate(in.target.holder()), false);
  }

  /** A reflective call reaches the native method. */
  private static long read(String clock) throws ReflectiveOperationException {
    return (long) System.class.getMethod(clock).invoke(null);
  }

  private static Object[] startClock(String clock) throws ReflectiveOperationException {
    earlier = read(clock);
    return Inputs.of();
  }

  private static boolean isInOrder(String clock, long time) throws ReflectiveOperationException {
    return earlier <= time && time <= read(clock);
  }
}
