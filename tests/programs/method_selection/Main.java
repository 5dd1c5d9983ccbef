import static java.lang.reflect.Modifier.*;
import static support.ClassBuilder.*;

import java.lang.reflect.InvocationTargetException;
import java.util.*;
import support.ClassBuilder;

/**
 * Calls one method in every way, on random hierarchies that declare it with every modifier, in several packages, class
 * file versions and loaders.
 */
public class Main {
  static final String RETURNS_OBJECT = "()Ljava/lang/Object;", TAKES_TOKEN = "(LToken;)Ljava/lang/Object;";
  static final String TAKES_RECEIVER = "(Ljava/lang/Object;LToken;)Ljava/lang/Object;";
  static final int ABSENT = -1;
  static final int[] IN_INTERFACE = {ABSENT, ABSENT, PUBLIC, PUBLIC, PUBLIC | ABSTRACT, PRIVATE, PUBLIC | STATIC};
  // HotSpot departs from the specification when a superclass's method is private or static and a default one applies.
  static final int[] IN_CLASS = {ABSENT, ABSENT, ABSENT, ABSENT, PUBLIC, PROTECTED, 0, 0, PUBLIC | ABSTRACT, ABSTRACT};
  // Two loaders make two packages.
  static final int[] PUBLIC_IN_CLASS = {ABSENT, ABSENT, PUBLIC};
  static final int[] IN_LAST_CLASS = {ABSENT, ABSENT, ABSENT, ABSENT, PUBLIC, PROTECTED, 0, PRIVATE, STATIC};

  record Type(String name, boolean isInterface, String superclass, List<String> interfaces, int access, int version) {}

  /** Has a class named Token of its own. */
  static class Loader extends ClassLoader {
    Loader(ClassLoader parent) {
      super(parent);
      define(new ClassBuilder(PUBLIC, "Token", OBJECT, List.of()));
    }

    final Class<?> define(ClassBuilder builder) {
      byte[] bytes = builder.build();
      return defineClass(null, bytes, 0, bytes.length);
    }
  }

  /** The last class of a hierarchy makes the calls, on an instance of itself. */
  static class Hierarchy {
    final Loader outer = new Loader(null), inner = new Loader(outer);
    /** How many of the types the outer loader defines. */
    final int outerTypes;
    final List<Type> types = new ArrayList<>();
    final List<String> calls = new ArrayList<>();

    Hierarchy(Random random) {
      // HotSpot crashes on some overriding across packages of what an interface declares.
      boolean hasPackages = random.nextInt(3) == 0;
      outerTypes = random.nextInt(3) == 0 ? random.nextInt(7) : 0;
      String superclass = OBJECT;
      for (int index = 0; index < 7; index++) {
        boolean isInterface = index < 3;
        String name = "pqr".charAt(hasPackages ? random.nextInt(3) : 0) + (isInterface ? "/I" : "/C") + index;
        var interfaces = types.stream().filter(it -> it.isInterface && random.nextInt(3) == 0).map(Type::name).toList();
        int[] inClass = outerTypes > 0 && !hasPackages ? PUBLIC_IN_CLASS : index < 6 ? IN_CLASS : IN_LAST_CLASS;
        int[] choices = isInterface ? IN_INTERFACE : inClass;
        int access = isInterface && hasPackages ? ABSENT : choices[random.nextInt(choices.length)];
        int version = !isInterface && index < 6 && random.nextInt(3) == 0 ? 50 : 61;
        types.add(new Type(name, isInterface, superclass, interfaces, access, version));
        superclass = isInterface ? OBJECT : name;
      }
    }

    Class<?> define(Type type) {
      int access = type.isInterface ? PUBLIC | INTERFACE | ABSTRACT : PUBLIC;
      var builder = new ClassBuilder(access, type.name, type.superclass, type.interfaces).version(type.version);
      if (!type.isInterface) {
        builder.constructor();
      }
      if (type.access != ABSENT) {
        var code = code().op(LDC, builder.string(type.name)).op(ARETURN);
        builder.method(type.access, "f", TAKES_TOKEN, isAbstract(type.access) ? null : code);
      }
      if (type == types.get(types.size() - 1)) {
        types.forEach(owner -> addCalls(builder, type, owner));
      }
      return (types.indexOf(type) < outerTypes ? outer : inner).define(builder);
    }

    void addCalls(ClassBuilder builder, Type caller, Type owner) {
      // Where a class inherits no single default method, HotSpot resolves to a stub in it, and constrains no loader.
      if (outerTypes > 0 && !owner.isInterface && owner.access == ABSENT) {
        return;
      }
      int target = builder.methodRef(owner.isInterface, owner.name, "f", TAKES_TOKEN);
      var dispatch = code().op(ALOAD_0).op(ACONST_NULL);
      if (owner.isInterface) {
        dispatch.op(INVOKEINTERFACE, target, 0x200);
      } else {
        dispatch.op(INVOKEVIRTUAL, target);
      }
      addCall(builder, "dispatch", owner, dispatch);
      addCall(builder, "static", owner, code().op(ACONST_NULL).op(INVOKESTATIC, target));
      if (!owner.isInterface || caller.interfaces.contains(owner.name)) {
        addCall(builder, "special", owner, code().op(ALOAD_0).op(ACONST_NULL).op(INVOKESPECIAL, target));
      }
      if (!owner.isInterface && owner.access == ABSENT) {
        return;
      }
      int invoke = builder.methodRef(false, "java/lang/invoke/MethodHandle", "invoke", TAKES_RECEIVER);
      var handle = code().op(LDC, builder.handle(owner.isInterface ? 9 : 5, target));
      addCall(builder, "handle", owner, handle.op(ALOAD_0).op(ACONST_NULL).op(INVOKEVIRTUAL, invoke));
    }

    void addCall(ClassBuilder builder, String kind, Type owner, ClassBuilder.Bytes code) {
      calls.add(kind + owner.name.substring(2));
      builder.method(PUBLIC, calls.get(calls.size() - 1), RETURNS_OBJECT, code.op(ARETURN));
    }
  }

  static Object outcome(Object receiver, String call) throws ReflectiveOperationException {
    try {
      return receiver.getClass().getMethod(call).invoke(receiver);
    } catch (InvocationTargetException e) {
      return e.getCause().getClass().getSimpleName();
    }
  }

  public static void main(String[] args) throws Exception {
    Loading.race();
    Loading.deepHierarchy();
    for (int seed = 0; seed < Integer.getInteger("seeds", 300); seed++) {
      Hierarchy hierarchy = new Hierarchy(new Random(seed));
      System.out.println(seed + ": " + hierarchy.outerTypes + " outer of " + hierarchy.types);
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
