import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.nio.file.Path;
import java.util.*;

/** Downcalls and upcalls with `library.c`, and closing an arena that another thread is using. */
@SuppressWarnings("restricted")
public class Main {
  static final Linker LINKER = Linker.nativeLinker();
  static final Arena ARENA = Arena.global();
  static final SymbolLookup LIBRARY = SymbolLookup.libraryLookup(Path.of(System.mapLibraryName("library")), ARENA);
  static final FunctionDescriptor MANY = FunctionDescriptor.of(JAVA_DOUBLE,
      JAVA_BYTE, JAVA_SHORT, JAVA_CHAR, JAVA_INT, JAVA_LONG, JAVA_BOOLEAN, JAVA_BYTE, JAVA_SHORT, JAVA_INT, JAVA_BYTE,
      JAVA_FLOAT, JAVA_DOUBLE, JAVA_FLOAT, JAVA_DOUBLE, JAVA_FLOAT, JAVA_DOUBLE, JAVA_FLOAT, JAVA_DOUBLE, JAVA_FLOAT,
      JAVA_DOUBLE);

  static Thread attached;

  static MethodHandle function(String name, FunctionDescriptor descriptor, Linker.Option... options) {
    return LINKER.downcallHandle(LIBRARY.findOrThrow(name), descriptor, options);
  }

  static MemorySegment pointerTo(String name, FunctionDescriptor descriptor, Arena arena) throws Exception {
    MethodHandle target = MethodHandles.lookup().findStatic(Main.class, name, descriptor.toMethodType());
    return LINKER.upcallStub(target, descriptor, arena);
  }

  static void say(String label, Object value) {
    System.out.println(label + ": " + value);
  }

  static double report(Object... arguments) {
    System.gc();
    say("upcall arguments", List.of(arguments).toString().replace('\uffff', '?'));
    return -0.25;
  }

  static MemorySegment noteThread(MemorySegment unused) {
    attached = Thread.currentThread();
    return MemorySegment.NULL;
  }

  public static void main(String[] args) throws Throwable {
    // Under -Xcomp, each signature has a stub after its first call.
    for (int round = 0; round < 2; round++) {
      scalars();
      options();
    }
    struct("longs", MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG), MemorySegment.ofArray(new long[] {1L << 40, -2}));
    struct("mixed", MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_INT, MemoryLayout.paddingLayout(4)),
        MemorySegment.ofArray(new long[] {Double.doubleToLongBits(7.5), 3}));
    struct("floats", MemoryLayout.structLayout(JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT),
        MemorySegment.ofArray(new float[] {1, 2, 3}));
    struct("large", MemoryLayout.structLayout(MemoryLayout.sequenceLayout(5, JAVA_LONG)),
        MemorySegment.ofArray(new long[] {10, 20, 30, 40, 50}));
    upcalls();
    closeWhileInUse();
  }

  static void scalars() throws Throwable {
    say("narrow result", (byte) function("negate", FunctionDescriptor.of(JAVA_BYTE, JAVA_BYTE)).invokeExact((byte) 5));
    say("many", function("many", MANY).invoke((byte) -1, (short) -2, '\uffff', -4, -5L, true, (byte) -7, (short) 8, 9,
        (byte) -10, 1.5f, 2.5, 3.5f, 4.5, 5.5f, 6.5, 7.5f, 8.5, 9.5f, 10.5));
    MethodHandle report = MethodHandles.lookup()
        .findStatic(Main.class, "report", MethodType.methodType(double.class, Object[].class));
    MemorySegment pointer = LINKER.upcallStub(report.asType(MANY.toMethodType()), MANY, ARENA);
    say("upcall result", function("call_many", FunctionDescriptor.of(JAVA_DOUBLE, ADDRESS)).invoke(pointer));
  }

  /** Passes a struct to C, and then through C to Java and on to C again. */
  static void struct(String name, StructLayout layout, MemorySegment value) throws Throwable {
    FunctionDescriptor descriptor = FunctionDescriptor.of(layout, layout);
    MethodHandle direct = function(name, descriptor).bindTo(ARENA);
    MethodHandle indirect = function("call_" + name, FunctionDescriptor.of(layout, ADDRESS, layout));
    MemorySegment pointer = LINKER.upcallStub(direct, descriptor, ARENA);
    for (Object result : List.of(direct.invoke(value), indirect.invoke(ARENA, pointer, value))) {
      // What lies in padding is not defined.
      long size = name.equals("mixed") ? 12 : layout.byteSize();
      say(name, Arrays.toString(((MemorySegment) result).asSlice(0, size).toArray(JAVA_INT)));
    }
  }

  static void options() throws Throwable {
    FunctionDescriptor variadic = FunctionDescriptor.of(JAVA_DOUBLE, JAVA_INT);
    List<Object> arguments = new ArrayList<>(List.of(10));
    for (int pair = 0; pair < 10; pair++) {
      variadic = variadic.appendArgumentLayouts(JAVA_INT, JAVA_DOUBLE);
      arguments.addAll(List.of(1 << pair, pair / 4.0));
    }
    MethodHandle sum = function("alternating_sum", variadic, Linker.Option.firstVariadicArg(1));
    say("variadic", sum.invokeWithArguments(arguments));

    Linker.Option errno = Linker.Option.captureCallState("errno"), critical = Linker.Option.critical(true);
    MemorySegment state = ARENA.allocate(Linker.Option.captureStateLayout());
    function("fail", FunctionDescriptor.ofVoid(JAVA_INT), errno).invoke(state, 17);
    say("errno", state.get(JAVA_INT, 0));
    int[] values = {0, 10, 20, 30};
    function("fail", FunctionDescriptor.ofVoid(JAVA_INT), errno, critical).invoke(MemorySegment.ofArray(values), 5);
    function("count_up", FunctionDescriptor.ofVoid(ADDRESS, JAVA_INT), critical)
        .invoke(MemorySegment.ofArray(values).asSlice(4), 3);
    say("heap segments", Arrays.toString(values));
  }

  static void upcalls() throws Throwable {
    MethodHandle onNewThread = function("call_on_new_thread", FunctionDescriptor.ofVoid(ADDRESS));
    for (int round = 0; round < 3; round++) {
      try (Arena arena = Arena.ofConfined()) {
        MemorySegment pointer = null;
        for (int count = 0; count < 200; count++) {
          pointer = pointerTo("noteThread", FunctionDescriptor.of(ADDRESS, ADDRESS), arena);
        }
        onNewThread.invoke(pointer);
      }
      say("native thread", "daemon " + attached.isDaemon() + ", alive " + attached.isAlive());
    }
  }

  /** Has nothing in its loop that would keep a compiler from checking the arena only once. */
  static long read(MemorySegment memory, long count) {
    long sum = 0;
    for (long index = 0; index < count; index++) {
      sum += memory.get(JAVA_LONG, index & 0xffff8);
    }
    return sum;
  }

  static void closeWhileInUse() throws Exception {
    Arena arena = Arena.ofShared();
    // So large that freeing it unmaps it.
    MemorySegment memory = arena.allocate(64 << 20);
    for (int round = 0; round < 20_000; round++) {
      read(memory, 100);
    }
    Thread reader = Thread.ofPlatform().start(() -> {
      try {
        read(memory, Long.MAX_VALUE);
      } catch (IllegalStateException closed) {
        say("reader", closed.getMessage());
      }
    });
    reader.join(300);
    arena.close();
    reader.join();
  }
}
