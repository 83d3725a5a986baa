// The type that jrnsync.json must have: Grafana's dashboard, with each panel's own options.
import type { Dashboard, FieldConfig, Panel, RowPanel } from "@grafana/schema";
import type * as stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as table from "@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type * as graph from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

// JSON spells an enum as its value.
type Json<T> = T extends string ? `${T}` : T extends object ? { [Key in keyof T]: Json<T[Key]> } : T;

// Grafana fills in the options that a panel leaves out.
type PanelOf<Type, Options, Custom> = Omit<Panel, "type" | "options" | "fieldConfig"> & {
  type: Type;
  options: Partial<Options>;
  fieldConfig: { defaults: Omit<FieldConfig, "custom"> & { custom?: Partial<Custom> }; overrides: [] };
};

export type DashboardFile = Json<
  Omit<Dashboard, "panels"> & {
    panels: Array<
      | RowPanel
      | PanelOf<"stat", stat.Options, never>
      | PanelOf<"table", table.Options, table.FieldConfig>
      | PanelOf<"timeseries", graph.Options, graph.FieldConfig>
    >;
  }
>;
