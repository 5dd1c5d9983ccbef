import static java.lang.reflect.Modifier.*;
import static support.Checks.*;
import static support.ClassBuilder.*;

import java.lang.invoke.MethodHandles;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.function.Function;
import java.util.function.ToIntFunction;
import support.ClassBuilder;

/** The corners of resolution, overriding, loading constraints and hidden classes. */
public class Main {
  static final String GET = "()Ljava/lang/Object;";
  static final int GET_STATIC_HANDLE = 2, INVOKE_STATIC_HANDLE = 6, ACC_MODULE = 0x8000;

  static class Loader extends ClassLoader {
    static {
      registerAsParallelCapable();
    }

    /** Is asked for the classes that neither this loader nor its parent has. */
    Function<String, Class<?>> finder = name -> null;

    Loader(ClassLoader parent) {
      super(parent);
    }

    Class<?> define(ClassBuilder builder) {
      byte[] bytes = builder.build();
      return defineClass(null, bytes, 0, bytes.length);
    }

    @Override
    protected Class<?> findClass(String name) {
      return finder.apply(name);
    }
  }

  static ClassBuilder plain(String name) {
    return new ClassBuilder(PUBLIC, name, OBJECT, List.of());
  }

  /** Adds a method "get" that returns what one instruction pushes. */
  static ClassBuilder getter(ClassBuilder builder, int opcode, ToIntFunction<ClassBuilder> operand) {
    return builder.method(PUBLIC | STATIC, "get", GET, code().op(opcode, operand.applyAsInt(builder)).op(ARETURN));
  }

  static Object get(Class<?> holder) throws Throwable {
    try {
      return holder.getMethod("get").invoke(null);
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
  }

  static void explain(String label, Action action) {
    try {
      say(label, action.run());
    } catch (Throwable t) {
      say(label, (t + ", caused by " + t.getCause()).replaceAll("@[0-9a-f]+", "@"));
    }
  }

  static void handleConstants() {
    for (String name : List.of("present", "absent")) {
      ClassBuilder method = plain("User").method(STATIC | NATIVE, "present", "(LGone;)V", null);
      getter(method, LDC, it -> it.handle(INVOKE_STATIC_HANDLE, it.methodRef(false, "User", name, "(LGone;)V")));
      explain("handle of a method that is " + name, () -> get(new Loader(null).define(method)));
      ClassBuilder field = plain("User").field(STATIC, "present", "LGone;");
      getter(field, LDC, it -> it.handle(GET_STATIC_HANDLE, it.fieldRef("User", name, "LGone;")));
      explain("handle of a field that is " + name, () -> get(new Loader(null).define(field)));
    }
  }

  /** While a class is being sought for a constant, the same constant is resolved with the opposite outcome. */
  static void firstOutcomeStands() {
    for (boolean innerFails : new boolean[] {false, true}) {
      Loader loader = new Loader(null);
      Class<?> user = loader.define(getter(plain("User"), LDC, it -> it.type("Late")));
      loader.finder = name -> {
        loader.finder = again -> innerFails ? null : loader.define(plain(again));
        show("inner attempt", () -> get(user));
        return innerFails ? loader.define(plain(name)) : null;
      };
      show("outer attempt", () -> get(user));
      show("later attempt", () -> get(user));
    }
  }

  static void askedAgainWhileLoading() {
    // Unlike its superclass, this loader is not parallel capable.
    Loader loader = new Loader(null) {};
    Class<?> user = loader.define(getter(plain("User"), LDC, it -> it.type("Late")));
    loader.finder = name -> {
      show("asked again while loading", () -> Class.forName(name, false, loader));
      return loader.define(plain(name));
    };
    show("first request", () -> get(user));
  }

  /** Two threads each hold the loader's lock for one of two classes that extend each other. */
  static void cycleAcrossThreads() throws InterruptedException {
    Loader loader = new Loader(null);
    CountDownLatch locked = new CountDownLatch(2);
    loader.finder = name -> {
      locked.countDown();
      unchecked(locked::await).run();
      return loader.define(new ClassBuilder(PUBLIC, name, name.equals("C0") ? "C1" : "C0", List.of()));
    };
    parallel(2, id -> show("cycle across threads", () -> Class.forName("C" + id, false, loader)));
  }

  static void nests() {
    for (Function<String, Class<?>> finder : List.<Function<String, Class<?>>>of(name -> null, name -> {
      throw new IllegalStateException("unwell");
    }, name -> {
      throw new InternalError("broken");
    })) {
      Loader loader = new Loader(null);
      loader.finder = finder;
      show("nest host", () -> loader.define(plain("Member").nestHost("Host")).getNestHost());
    }
    Loader loader = new Loader(null);
    loader.define(plain("Host").field(PRIVATE | STATIC, "secret", "LHost;"));
    ClassBuilder member = getter(plain("Member").nestHost("Host"), GETSTATIC, it -> it.fieldRef("Host", "secret", "LHost;"));
    explain("unlisted member", () -> get(loader.define(member)));
  }

  /** Bottom overrides Top's method, but not Middle's, which narrows it to a package. */
  static void overriding() throws Throwable {
    for (int version : new int[] {50, 51}) {
      Loader loader = new Loader(null);
      List<Class<?>> classes = new ArrayList<>();
      String parent = OBJECT;
      for (String name : List.of("a/Top", "a/Upper", "b/Middle", "c/Bottom")) {
        var builder = new ClassBuilder(PUBLIC, name, parent, List.of()).version(version).constructor();
        int access = name.equals("a/Top") || name.equals("c/Bottom") ? PUBLIC : 0;
        classes.add(loader.define(builder.method(access, "f", GET, code().op(LDC, builder.string(name)).op(ARETURN))));
        parent = name;
      }
      Object bottom = classes.get(3).getConstructor().newInstance();
      for (Class<?> holder : classes) {
        var method = holder.getDeclaredMethod("f");
        method.setAccessible(true);
        say("version " + version + " through " + holder.getName(), method.invoke(bottom));
      }
    }
  }

  /** A chain of loaders that pass a Token along must all mean the same class, though none has loaded it yet. */
  static void constraints() throws Throwable {
    List<Loader> loaders = new ArrayList<>();
    List<Class<?>> users = new ArrayList<>();
    for (int i = 0; i < 9; i++) {
      Loader loader = new Loader(i == 0 ? null : loaders.get(i - 1));
      String previous = "User" + Math.max(i - 1, 0);
      ClassBuilder user = plain("User" + i).field(PUBLIC | STATIC, "token", "LToken;");
      users.add(loader.define(getter(user, GETSTATIC, it -> it.fieldRef(previous, "token", "LToken;"))));
      loaders.add(loader);
    }
    for (int i : new int[] {1, 3, 7, 5, 2, 6, 4}) {
      get(users.get(i));
    }
    show("unconstrained Token", () -> loaders.get(8).define(plain("Token")));
    show("first constrained Token", () -> loaders.get(7).define(plain("Token")));
    explain("second constrained Token", () -> loaders.get(0).define(plain("Token")));
    explain("joining two Tokens", () -> get(users.get(8)));
    explain("duplicate", () -> loaders.get(8).define(plain("Token")));
  }

  static void hiddenClasses() {
    Action lookup = () -> ((MethodHandles.Lookup) MethodHandles.lookup()
        .findStatic(MethodHandles.class, "lookup", java.lang.invoke.MethodType.methodType(MethodHandles.Lookup.class))
        .invoke()).lookupClass().getName().replaceAll("0x.*", "");
    show("given name", lookup);
    // In a descriptor, the name in its class file does not mean the hidden class.
    String self = "Main$Loader";
    ClassBuilder confused = plain(self).method(PUBLIC, "self", "()L" + self + ";", code().op(ALOAD_0).op(ARETURN));
    show("hidden class as its namesake", () -> MethodHandles.lookup().defineHiddenClass(confused.build(), true));
  }

  static void protectedFromInterface() {
    var face = new ClassBuilder(PUBLIC | INTERFACE | ABSTRACT, "Face", OBJECT, List.of());
    int clone = face.methodRef(false, OBJECT, "clone", GET);
    face.method(PUBLIC | STATIC, "get", GET, code().op(ACONST_NULL).op(INVOKEVIRTUAL, clone).op(ARETURN));
    show("Object.clone from an interface", () -> get(new Loader(null).define(face)));
  }

  static void manyFields() throws Throwable {
    ClassBuilder wide = plain("Wide");
    for (int i = 0; i < 2000; i++) {
      wide.field(PUBLIC | STATIC, "f" + i / 2, i % 2 == 0 ? "I" : "J");
    }
    var lookup = MethodHandles.publicLookup();
    Class<?> holder = new Loader(null).define(wide);
    for (int i = 0; i < 1000; i += 111) {
      lookup.findStaticVarHandle(holder, "f" + i, long.class).set((long) i);
      say("field f" + i, lookup.findStaticVarHandle(holder, "f" + i, int.class).get() + " "
          + lookup.findStaticVarHandle(holder, "f" + i, long.class).get());
    }
    show("absent among many", () -> lookup.findStaticVarHandle(holder, "f7", short.class));
  }

  /** Of many interfaces that declare one method, the last extends all the others. */
  static void manyInterfaces() throws Throwable {
    Loader outer = new Loader(null);
    List<String> names = new ArrayList<>();
    for (int i = 0; i <= 1000; i++) {
      var face = new ClassBuilder(PUBLIC | INTERFACE | ABSTRACT, "I" + i, OBJECT, i == 1000 ? names : List.of());
      outer.define(face.method(PUBLIC, "f", "(LI0;)Ljava/lang/Object;", code().op(LDC, face.string("I" + i)).op(ARETURN)));
      names.add("I" + i);
    }
    Class<?> first = outer.loadClass("I0");
    Class<?> all = new Loader(outer).define(new ClassBuilder(PUBLIC, "All", OBJECT, names).constructor());
    say("most specific of many", first.getMethod("f", first).invoke(all.getConstructor().newInstance(), (Object) null));
  }

  static void repeatedAttributes() {
    for (String name : List.of("RuntimeInvisibleAnnotations", "RuntimeInvisibleTypeAnnotations",
        "RuntimeInvisibleParameterAnnotations", "SourceDebugExtension", "Unknown")) {
      show("one " + name, () -> new Loader(null).define(plain("Once").attribute(name, 0)));
      show("two " + name, () -> new Loader(null).define(plain("Twice").attribute(name, 0).attribute(name, 0)));
    }
  }

  static void notClasses() {
    for (int version : new int[] {52, 53}) {
      ClassBuilder outer = plain("Outer").version(version);
      outer.attribute("InnerClasses", 1, outer.type("Inner"), outer.type("Outer"), 0, ACC_MODULE);
      show("inner module in version " + version, () -> new Loader(null).define(outer));
    }
    show("overlong name", () -> new ClassLoader() {
      final Class<?> defined = defineClass("x".repeat(65536), new byte[0], 0, 0);
    }.defined);
  }

  public static void main(String[] args) throws Throwable {
    handleConstants();
    firstOutcomeStands();
    askedAgainWhileLoading();
    cycleAcrossThreads();
    nests();
    overriding();
    constraints();
    hiddenClasses();
    protectedFromInterface();
    repeatedAttributes();
    notClasses();
    manyFields();
    manyInterfaces();
  }
}
