import java.lang.module.ResolvedModule;
import java.util.Collection;
import java.util.Comparator;
import java.util.ServiceLoader;
import java.util.spi.ToolProvider;

/** Describes the boot layer. */
public final class Modules {
  static String sorted(Collection<?> items) {
    return items.stream().map(Object::toString).sorted().toList().toString();
  }

  public static void main(String[] args) throws Exception {
    ModuleLayer boot = ModuleLayer.boot();
    Module own = Modules.class.getModule();
    for (Module module : boot.modules().stream().sorted(Comparator.comparing(Module::getName)).toList()) {
      ResolvedModule resolved = boot.configuration().findModule(module.getName()).orElseThrow();
      ClassLoader loader = module.getClassLoader();
      System.out.println(module + " of " + (loader == null ? null : loader.getName()) + " in " + resolved.reference().location());
      System.out.println(" reads " + sorted(boot.modules().stream().filter(module::canRead).toList()));
      System.out.println(" exports " + sorted(module.getPackages().stream().filter(p -> module.isExported(p, own)).toList()));
      System.out.println(" opens " + sorted(module.getPackages().stream().filter(p -> module.isOpen(p, own)).toList()));
      System.out.println(" provides " + sorted(module.getDescriptor().provides()));
    }
    System.out.println(sorted(ServiceLoader.load(ToolProvider.class).stream().map(tool -> tool.type()).toList()));
    System.out.println(boot.findModule("java.sql").map(sql -> Class.forName(sql, "java.sql.Date")));
  }
}
