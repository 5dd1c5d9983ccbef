import static java.lang.reflect.Modifier.*;

import java.lang.reflect.InvocationTargetException;
import java.util.*;

/** Calls one method in every way, on random hierarchies that declare it with every modifier in two packages. */
public class Main {
  static final String OBJECT = "java/lang/Object", RETURNS_OBJECT = "()Ljava/lang/Object;";
  static final String TAKES_RECEIVER = "(Ljava/lang/Object;)Ljava/lang/Object;";
  static final int LDC = 0x13, ALOAD_0 = 0x2a, ARETURN = 0xb0, RETURN = 0xb1;
  static final int VIRTUAL = 0xb6, SPECIAL = 0xb7, STATIC_CALL = 0xb8, INTERFACE_CALL = 0xb9;
  static final int ABSENT = -1;
  static final int[] IN_INTERFACE = {ABSENT, ABSENT, PUBLIC, PUBLIC, PUBLIC | ABSTRACT, PRIVATE, PUBLIC | STATIC};
  // HotSpot departs from the specification when a superclass's method is private or static and a default one applies.
  static final int[] IN_CLASS = {ABSENT, ABSENT, ABSENT, ABSENT, PUBLIC, PROTECTED, 0, 0, PUBLIC | ABSTRACT, ABSTRACT};
  static final int[] IN_LAST_CLASS = {ABSENT, ABSENT, ABSENT, ABSENT, PUBLIC, PROTECTED, 0, PRIVATE, STATIC};

  record Type(String name, boolean isInterface, String superclass, List<String> interfaces, int access) {}

  /** The last class of a hierarchy makes the calls, on an instance of itself. */
  static class Hierarchy extends ClassLoader {
    final List<Type> types = new ArrayList<>();
    final List<String> calls = new ArrayList<>();

    Hierarchy(Random random) {
      // HotSpot crashes on some overriding across packages of what an interface declares.
      boolean hasTwoPackages = random.nextInt(3) == 0;
      String superclass = OBJECT;
      for (int index = 0; index < 7; index++) {
        boolean isInterface = index < 3;
        String name = (hasTwoPackages && random.nextBoolean() ? "p/" : "q/") + (isInterface ? "I" : "C") + index;
        var interfaces = types.stream().filter(it -> it.isInterface && random.nextInt(3) == 0).map(Type::name).toList();
        int[] choices = isInterface ? IN_INTERFACE : index < 6 ? IN_CLASS : IN_LAST_CLASS;
        int access = isInterface && hasTwoPackages ? ABSENT : choices[random.nextInt(choices.length)];
        types.add(new Type(name, isInterface, superclass, interfaces, access));
        superclass = isInterface ? OBJECT : name;
      }
    }

    Class<?> define(Type type) {
      int access = type.isInterface ? PUBLIC | INTERFACE | ABSTRACT : PUBLIC;
      var builder = new ClassBuilder(access, type.name, type.superclass, type.interfaces);
      if (!type.isInterface) {
        int parent = builder.methodRef(false, type.superclass, "<init>", "()V");
        builder.method(PUBLIC, "<init>", "()V", code().op(ALOAD_0).op(SPECIAL, parent).op(RETURN));
      }
      if (type.access != ABSENT) {
        var code = code().op(LDC, builder.string(type.name)).op(ARETURN);
        builder.method(type.access, "f", RETURNS_OBJECT, isAbstract(type.access) ? null : code);
      }
      if (type == types.get(types.size() - 1)) {
        types.forEach(owner -> addCalls(builder, type, owner));
      }
      byte[] bytes = builder.build();
      return defineClass(null, bytes, 0, bytes.length);
    }

    void addCalls(ClassBuilder builder, Type caller, Type owner) {
      int target = builder.methodRef(owner.isInterface, owner.name, "f", RETURNS_OBJECT);
      var dispatch = code().op(ALOAD_0);
      if (owner.isInterface) {
        dispatch.op(INTERFACE_CALL, target, 0x100);
      } else {
        dispatch.op(VIRTUAL, target);
      }
      addCall(builder, "dispatch", owner, dispatch);
      addCall(builder, "static", owner, code().op(STATIC_CALL, target));
      if (!owner.isInterface || caller.interfaces.contains(owner.name)) {
        addCall(builder, "special", owner, code().op(ALOAD_0).op(SPECIAL, target));
      }
      if (!owner.isInterface && owner.access == ABSENT) {
        return;
      }
      int invoke = builder.methodRef(false, "java/lang/invoke/MethodHandle", "invoke", TAKES_RECEIVER);
      var handle = code().op(LDC, builder.handle(owner.isInterface ? 9 : 5, target));
      addCall(builder, "handle", owner, handle.op(ALOAD_0).op(VIRTUAL, invoke));
    }

    void addCall(ClassBuilder builder, String kind, Type owner, ClassBuilder.Bytes code) {
      calls.add(kind + owner.name.substring(2));
      builder.method(PUBLIC, calls.get(calls.size() - 1), RETURNS_OBJECT, code.op(ARETURN));
    }
  }

  static ClassBuilder.Bytes code() {
    return new ClassBuilder.Bytes();
  }

  static Object outcome(Object receiver, String call) throws ReflectiveOperationException {
    try {
      return receiver.getClass().getMethod(call).invoke(receiver);
    } catch (InvocationTargetException e) {
      // Through an interface, JDK 17's HotSpot reports conflicting defaults with this subclass of the specified error.
      Class<?> error = e.getCause().getClass();
      return (error == AbstractMethodError.class && call.contains("I") ? error.getSuperclass() : error).getSimpleName();
    }
  }

  public static void main(String[] args) throws Exception {
    Loading.race();
    Loading.deepHierarchy();
    for (int seed = 0; seed < Integer.getInteger("seeds", 300); seed++) {
      Hierarchy hierarchy = new Hierarchy(new Random(seed));
      System.out.println(seed + ": " + hierarchy.types);
      try {
        Class<?> last = hierarchy.types.stream().map(hierarchy::define).reduce((first, second) -> second).get();
        Object receiver = last.getConstructor().newInstance();
        for (String call : hierarchy.calls) {
          System.out.println(seed + " " + call + ": " + outcome(receiver, call));
        }
      } catch (LinkageError refused) {
        System.out.println(seed + ": " + refused.getClass().getSimpleName());
      }
    }
  }
}
