import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Unsafe's accesses to fields, elements and native memory, and its fences. */
final class UnsafeCases {
  private static final String UNSAFE = "jdk/internal/misc/Unsafe";
  private static final String TYPE = "(Boolean|Byte|Char|Short|Int|Long|Float|Double|Reference)";
  private static final String ORDER = "(Plain|Unaligned|Acquire|Release|Opaque|Volatile)?";

  /** Keeps native memory from being freed. */
  private static final List<ByteBuffer> BUFFERS = new ArrayList<>();

  private UnsafeCases() {}

  static void register() {
    String verb = "(get|put|getAndAdd|getAndSet|compareAndExchange|compareAndSet|weakCompareAndSet)";
    Case.of(UNSAFE, verb + TYPE + ORDER, UnsafeCases::access).sampled(9, 2).showing(UnsafeCases::withoutOffset);
    Case.of(UNSAFE, "copyMemory0", UnsafeCases::copy).sampled(80, 4).showing(UnsafeCases::blocks);
    Case.of(UNSAFE, "setMemory0", UnsafeCases::fill).sampled(40, 4).showing(UnsafeCases::blocks);
    Case.of(UNSAFE, "allocateMemory0", in -> Inputs.of(Internals.UNSAFE, in.pick(8L, 4096L, Long.MAX_VALUE / 2)))
        .sampled(6, 2)
        .judgedBy((arguments, address) -> (long) address != 0 && holdsAWord((long) address));
    // Each sample is used several times, and only null may be freed twice.
    Case.of(UNSAFE, "freeMemory0", in -> Inputs.of(Internals.UNSAFE, 0L)).sampled(1, 1);
    Case.of(UNSAFE, "(load|store|storeStore|full)Fence", in -> Inputs.of(Internals.UNSAFE)).sampled(1, 1);
  }

  private static long ask(String name, Class<?> type) throws ReflectiveOperationException {
    return ((Number) Internals.UNSAFE.getClass().getMethod(name, Class.class).invoke(Internals.UNSAFE, type)).longValue();
  }

  static long baseOffset(Class<?> array) throws ReflectiveOperationException {
    return ask("arrayBaseOffset", array);
  }

  /** The address of a copy in native memory. */
  static long nativeCopy(byte[] bytes) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(bytes.length).put(bytes);
    BUFFERS.add(buffer);
    return (long) Internals.read(Buffer.class, buffer, "address");
  }

  /** Offsets differ between VMs. For a null base this shows the latest native memory. */
  private static Object[] withoutOffset(Object[] arguments) {
    Object[] shown = Arrays.copyOfRange(arguments, 2, arguments.length);
    shown[0] = arguments[1];
    if (shown[0] == null) {
      byte[] bytes = new byte[24];
      BUFFERS.get(BUFFERS.size() - 1).get(0, bytes);
      shown[0] = bytes;
    }
    return shown;
  }

  private static boolean holdsAWord(long address) throws ReflectiveOperationException {
    Class<?> unsafe = Internals.UNSAFE.getClass();
    unsafe.getMethod("putLong", long.class, long.class).invoke(Internals.UNSAFE, address, -7L);
    Object word = unsafe.getMethod("getLong", long.class).invoke(Internals.UNSAFE, address);
    unsafe.getMethod("freeMemory", long.class).invoke(Internals.UNSAFE, address);
    return word.equals(-7L);
  }

  /** A base and an offset, from which at least 16 bytes follow. */
  private static Object[] block(Inputs in, boolean isNative) throws ReflectiveOperationException {
    byte[] bytes = in.bytes(24);
    return Inputs.of(isNative ? null : bytes, (isNative ? nativeCopy(bytes) : baseOffset(byte[].class)) + in.upTo(8));
  }

  private static Object[] copy(Inputs in) throws ReflectiveOperationException {
    Object[] source = block(in, in.oneIn(3));
    Object[] target = block(in, in.oneIn(3));
    if (source[0] != null && target[0] != null && in.oneIn(2)) {
      target[0] = source[0];
    }
    return Inputs.of(Internals.UNSAFE, source[0], source[1], target[0], target[1], (long) in.upTo(16));
  }

  private static Object[] fill(Inputs in) throws ReflectiveOperationException {
    Object[] target = block(in, in.oneIn(2));
    return Inputs.of(Internals.UNSAFE, target[0], target[1], (long) in.upTo(16), in.any(byte.class));
  }

  /** The arrays among the arguments, and the latest native memory. */
  private static Object[] blocks(Object[] arguments) {
    byte[] latest = new byte[24];
    if (arguments[1] == null || arguments[3] == null) {
      BUFFERS.get(BUFFERS.size() - 1).get(0, latest);
    }
    return Inputs.of(arguments[1], arguments[3], latest);
  }

  private static Object[] access(Inputs in) throws ReflectiveOperationException {
    Object[] arguments = new Object[in.target.type().parameterCount()];
    Class<?> type = arguments.length > 3 ? in.type(3) : in.target.type().returnType();
    arguments[0] = Internals.UNSAFE;
    Object current = choosePlace(in, type, arguments);
    for (int i = 3; i < arguments.length; i++) {
      arguments[i] = in.any(type);
    }
    if (arguments.length == 5 && !in.oneIn(3)) {
      arguments[3] = current;
    }
    return arguments;
  }

  /** Sets the base and the offset, and returns a value that is likely to be there. */
  private static Object choosePlace(Inputs in, Class<?> type, Object[] arguments) throws ReflectiveOperationException {
    boolean isUnaligned = in.target.name().endsWith("Unaligned");
    switch (isUnaligned ? 2 : in.below(type.isPrimitive() ? 3 : 2)) {
      case 0 -> {
        String name = (type.isPrimitive() ? type.getName() : "reference") + "Field";
        arguments[1] = new Sample(in);
        arguments[2] =
            Internals.UNSAFE
                .getClass()
                .getMethod("objectFieldOffset", Class.class, String.class)
                .invoke(Internals.UNSAFE, Sample.class, name);
        return Internals.read(Sample.class, arguments[1], name);
      }
      case 1 -> {
        int index = in.below(3);
        arguments[1] = in.array(type, 3);
        arguments[2] = baseOffset(type.arrayType()) + index * ask("arrayIndexScale", type.arrayType());
        return Array.get(arguments[1], index);
      }
      default -> {
        // Arrays need not be aligned for a long, but direct buffers are.
        byte[] bytes = in.bytes(24);
        boolean isNative = !isUnaligned || in.oneIn(2);
        arguments[1] = isNative ? null : bytes;
        arguments[2] = (isNative ? nativeCopy(bytes) : baseOffset(byte[].class)) + (isUnaligned ? in.below(16) : 8);
        return in.any(type);
      }
    }
  }
}
