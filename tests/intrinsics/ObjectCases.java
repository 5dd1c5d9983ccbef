import java.lang.invoke.MethodHandles;
import java.lang.ref.PhantomReference;
import java.lang.ref.WeakReference;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Objects, their classes, and references to them. */
final class ObjectCases {
  private static final Class<?>[] CLASSES = {
    Object.class, String.class, Integer.class, Number.class, Comparable.class, Cloneable.class, List.class,
    AbstractList.class, ArrayList.class, Map.Entry.class, Sample.class, Object[].class, String[].class,
    Comparable[].class, int[].class, int[][].class, boolean[].class, int.class, boolean.class, void.class
  };

  private static final Class<?>[] PLAIN_CLASSES = {
    Object.class, String.class, Number.class, List.class, Map.Entry.class, Sample.class, int.class
  };

  private ObjectCases() {}

  static void register() {
    Case.of("java/lang/Object", "<init>", in -> Inputs.of()).sampled(1, 0);
    Case.of("java/lang/Object", "getClass", in -> Inputs.of(object(in))).sampled(40, 12);
    Case.of("java/lang/Object java/lang/System", "hashCode|identityHashCode", ObjectCases::hashed)
        .sampled(40, 8)
        .judgedBy(ObjectCases::isIdentityHash);
    Case.of("java/lang/Object", "clone", ObjectCases::cloned).sampled(48, 48);
    Case.of("java/lang/Class", "isInstance|cast", in -> Inputs.of(in.pick(CLASSES), object(in))).sampled(200, 60);
    Case.of("java/lang/Class", "isAssignableFrom", in -> in.spoiled(in.pick(CLASSES), in.pick(CLASSES))).sampled(200, 20);
    Case.of("java/lang/Class", "isPrimitive|isArray|isInterface|isHidden|getModifiers|getSuperclass", in -> Inputs.of(in.inTurn(CLASSES)))
        .sampled(2 * CLASSES.length, 8);
    Case.of("jdk/internal/reflect/Reflection", "getClassAccessFlags", in -> Inputs.of(in.inTurn(PLAIN_CLASSES)))
        .sampled(2 * PLAIN_CLASSES.length, 4);
    Case.of("java/lang/reflect/Array", "getLength", in -> Inputs.of(object(in)));
    Case.of("java/lang/reflect/Array", "get", in -> Inputs.of(object(in), in.below(4) - 1)).sampled(80, 4);
    Case.of("java/lang/reflect/Array", "set", in -> Inputs.of(object(in), in.below(4) - 1, in.pick(null, "text", 7, new int[1])))
        .sampled(200, 4);
    Case.of("java/lang/Thread", "holdsLock", in -> Inputs.of(in.<Object>pick(null, "text", Main.class))).sampled(8, 3);
    Case.of("java/lang/reflect/Array", "newArray", in -> Inputs.of(classOrNull(in), in.below(12) - 1)).sampled(60, 30);
    Case.of("jdk/internal/misc/Unsafe", "allocateInstance", in -> Inputs.of(Internals.UNSAFE, in.inTurn(CLASSES)))
        .sampled(2 * CLASSES.length, 2 * CLASSES.length)
        .judgedBy((arguments, object) -> object instanceof Sample ? object : object.getClass());
    Case.of("java/lang/ref/Reference java/lang/ref/PhantomReference", "refersTo0", ObjectCases::referenceAndObject)
        .sampled(40, 8);
    Case.of("java/lang/ref/Reference", "get|get0", in -> Inputs.of(new WeakReference<>(in.pick("one", "two", null))))
        .sampled(12, 4);
    Case.of("java/lang/ref/Reference", "reachabilityFence", in -> Inputs.of(object(in))).sampled(4, 2);
    Case.of("jdk/internal/reflect/Reflection", "getCallerClass", in -> Inputs.of())
        .through("java/lang/invoke/MethodHandles.lookup()Ljava/lang/invoke/MethodHandles$Lookup;")
        .sampled(2, 0)
        .judgedBy((arguments, lookup) -> ((MethodHandles.Lookup) lookup).lookupClass().getName().split("/")[0]);
  }

  private static Object object(Inputs in) {
    return in.<Object>pick(
        null, new Object(), "text", 7, new ArrayList<>(), new Sample(in), new Object[1], new String[2], new int[3],
        new int[1][], new boolean[0]);
  }

  private static Class<?> classOrNull(Inputs in) {
    return in.oneIn(20) ? null : in.pick(CLASSES);
  }

  private static Object[] hashed(Inputs in) {
    return Inputs.of(in.<Object>pick(null, new Object(), new Sample(in), new int[1], String.class));
  }

  /** Hashes differ between VMs. An object's is not zero, and its own toString shows it. */
  private static Object isIdentityHash(Object[] arguments, Object hash) {
    if (arguments[0] == null) {
      return hash;
    }
    String text = arguments[0].toString();
    boolean isShown = arguments[0] instanceof Class || text.endsWith("@" + Integer.toHexString((int) hash));
    return isShown && (int) hash != 0 && (int) hash == System.identityHashCode(arguments[0]);
  }

  private static Object[] cloned(Inputs in) {
    Class<?> kind =
        in.inTurn(
            boolean.class, byte.class, char.class, short.class, int.class, long.class, float.class, double.class,
            Object.class, String.class, Sample.class, void.class);
    if (kind == Sample.class || kind == void.class) {
      return Inputs.of(kind == Sample.class ? new Sample(in) : in.pick(new Object(), null));
    }
    return Inputs.of(in.array(kind, in.oneIn(4) ? in.length() : 1 + in.below(8)));
  }

  private static Object[] referenceAndObject(Inputs in) {
    Object referent = in.pick("one", "two", null);
    boolean isPhantom = in.type(0) == PhantomReference.class;
    Object reference = isPhantom ? new PhantomReference<>(referent, null) : new WeakReference<>(referent);
    return Inputs.of(reference, in.pick("one", "two", null));
  }
}
