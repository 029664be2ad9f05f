// Grafana's own types, as JSON spells them: an enum is its string. A panel's options may leave out
// what Grafana fills in, but may hold nothing unknown.
import type { Dashboard, FieldConfig, FieldConfigSource, Panel, RowPanel } from "@grafana/schema";
import type * as BarGauge from "@grafana/schema/dist/esm/raw/composable/bargauge/panelcfg/x/BarGaugePanelCfg_types.gen";
import type * as Stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as TimeSeries from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

type Json<T> = unknown extends T
  ? T
  : T extends string
    ? `${T}`
    : T extends object
      ? { [Key in keyof T]: Json<T[Key]> }
      : T;

type Of<Type, Options, Custom = never> = Omit<Panel, "type" | "options" | "fieldConfig"> & {
  type: Type;
  options: Partial<Options>;
  fieldConfig: Omit<FieldConfigSource, "defaults"> & {
    defaults: Omit<FieldConfig, "custom"> & { custom?: Custom };
  };
};

export type DashboardJson = Json<
  Omit<Dashboard, "panels"> & {
    panels: Array<
      | RowPanel
      | Of<"stat", Stat.Options>
      | Of<"bargauge", BarGauge.Options>
      | Of<"timeseries", TimeSeries.Options, TimeSeries.FieldConfig>
    >;
  }
>;
